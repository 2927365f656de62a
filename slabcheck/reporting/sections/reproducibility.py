"""The last section of every page: the settings of the run, and the command or the Python call that repeats it."""

from typing import Any

from slabcheck.reporting.document import Block, Code, Facts, Section, Text
from validation.result import Record

SETTING_LABELS = {
    "draws": "Draws per chain",
    "tune": "Warm-up draws per chain",
    "rounds": "Sampling rounds",
    "known_sigma2": "Known σ²",
}
SAMPLING_KEYWORDS = ("sampler", "draws", "tune", "chains", "target_accept", "random_seed")


def build_reproducibility_section(record: Record, problem: Record | None) -> Section:
    """Build the section. A record that a command wrote has that command in `run`."""
    run = {key: value for key, value in record.get("run", {}).items() if value is not None and key != "model"}
    command = run.pop("command", None)
    if "random_seed" in record:
        run["random_seed"] = record["random_seed"]
    facts = {SETTING_LABELS.get(key, key.replace("_", " ").capitalize()): str(value) for key, value in run.items()}
    if "method" in record:
        facts["Exact method"] = record["method"]
    if problem:
        facts["SHA-256 of the data"] = problem["sha256"]
    blocks: list[Block] = [Facts(facts)] if facts else []
    if command:
        blocks += [Text("To repeat this run:"), Code(command)]
    elif call := format_python_call(record, run):
        inputs = ", with the inputs that the model specification describes" * (record["kind"] != "appendix")
        blocks += [Text(f"To repeat this run in Python{inputs}:"), Code(call)]
    return Section("Reproducibility", blocks, detail=True)


def format_python_call(record: Record, run: Record) -> str:
    """Format the call that returns the result of `record`. Inputs that a record cannot hold are variables."""

    def format_call(function: str, *variables: str, run_keys: tuple[str, ...] = (), **keywords: Any) -> str:
        keywords = {key: run.get(key) for key in run_keys} | keywords
        keywords.setdefault("false_alarm_rate", record.get("false_alarm_rate"))
        arguments = [*variables, *(f"{key}={value!r}" for key, value in keywords.items() if value is not None)]
        return f"sc.{function}({', '.join(arguments)})"

    match record["kind"]:
        case "appendix":
            return format_call("check_appendix")
        case "bounds":
            ranges = get_free_alpha_ranges(record)
            low, high = ranges.pop() if len(ranges) == 1 else (record["low"], record["high"])
            return format_call("bounds", "problem", low=low, high=high, shared=record["shared"])
        case "calibration":
            side, *other_sides = {test["side"] for test in record["tests"]}
            keys = ("replicates", "thin", "random_seed")
            return format_call("calibrate", "problem", run_keys=keys, side=None if other_sides else side)
        case "comparison" if "terms" not in record:
            claims = "marginals=marginals", "log_density=log_density"
            return format_call("check_posterior", "model" if run else "draws", *claims, run_keys=SAMPLING_KEYWORDS)
        case "comparison" if "sampler" not in run:
            return format_call("compare", "problem" if "sampled" in record else "sc.exact_posterior(problem)", "draws")
        case "comparison":
            length = {"draws": None, "max_draws": run["draws"]} if run["rounds"] > 1 else {}
            return format_call("validate", "problem", run_keys=SAMPLING_KEYWORDS, **length)
        case "derivation":
            return format_call("check_derivation", "formulas", run_keys=tuple(run), mcmc="draws" in run)
        case "exact":
            return format_call("exact_posterior", "problem")
        case "formulas" if record["subject"] == "conditionals":
            return format_call("check_conditionals", "model", "conditionals", run_keys=("random_seed",))
        case "formulas":
            inputs = ["log_evidence=log_evidence"] * any(item["name"] == "log_evidence" for item in record["formulas"])
            inputs += ["draws=draws"] * bool(record["comparison"] and "draws" not in run)
            return format_call("check_factorization", "model", "factors", *inputs, run_keys=SAMPLING_KEYWORDS)
        case "model_check":
            return format_call("check_model", "problem", "model")
        case "sampler":
            return format_call("check_sampler", "model", "step", run_keys=tuple(run))
        case "selftest":
            return format_call("selftest", run_keys=tuple(run))
        case "sensitivity":
            return format_call("compute_inclusion_path", "problem", **{record["parameter"]: record["grid"]})
        case "suite":
            names = [row["name"] for row in record["scenarios"]]
            return format_call("run_suite", "source", only=names, random_seed=record["random_seed"])
    return ""


def get_free_alpha_ranges(record: Record) -> set[tuple[float, float]]:
    """Return the distinct ranges of α of the terms that the problem's prior does not force."""
    limits = zip(record["model"]["prior"]["alpha"], record["low"], record["high"], strict=True)
    return {(low, high) for alpha, low, high in limits if 0 < alpha < 1}
