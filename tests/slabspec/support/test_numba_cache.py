import numba
import pytest

from slabspec.support.numba_cache import compile_cached


def add_one(x):
    return x + 1


@pytest.mark.parametrize("suffix", ["nbi", "nbc"], ids=["index", "data"])
@pytest.mark.parametrize("kept_fraction", [0, 0.1, 0.5, 0.99])
def test_truncated_cache_file_is_recompiled_and_repaired(suffix, kept_fraction, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compile_cached(add_one)(1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[: int(kept_fraction * path.stat().st_size)])
    for expected_hit_count in (0, 1):
        compiled = compile_cached(add_one)
        assert compiled(1) == 2
        assert compiled.stats.cache_hits.total() == expected_hit_count


def test_function_compiles_without_cache_directory():
    function = eval("lambda x: x + 1")
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(function, cache=True)
    assert compile_cached(function)(1) == 2
