"""`python -m benchmarks [NAME ...]`: each benchmark in a process of its own, with one BLAS thread.

Run it from the checkout, on an idle machine. With no name it runs all but the longest.
"""

import os
import subprocess
import sys

DEFAULT_BENCHMARKS = ("enumeration", "sampling", "commands", "tables", "bounds", "orthogonal", "features")
BENCHMARKS = (*DEFAULT_BENCHMARKS, "derivations", "ozone", "wrong_samplers", "invariance", "claims")

if __name__ == "__main__":
    names = sys.argv[1:] or DEFAULT_BENCHMARKS
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from {', '.join(BENCHMARKS)}.")
    one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    for name in names:
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], env=os.environ | one_thread, check=True)
