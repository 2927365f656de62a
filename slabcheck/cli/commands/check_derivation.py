"""`slabcheck check-derivation`."""

import shlex
import sys
from collections.abc import Collection
from contextlib import redirect_stdout
from importlib.resources import files
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from slabcheck.cli.output import OutputOptions, emit_result, report_options
from slabspec.errors import InputError, format_list, validate_choice

BUILTIN = "formulas"  # the subject of a file of formulas for the built-in model
STARTERS = {
    BUILTIN: "derivation/starter.py",
    **{name: f"custom_models/starters/{name}.py" for name in ("conditionals", "factors", "step")},
}
SUBJECT_OPTIONS = {
    BUILTIN: {"orthogonal", "known_sigma2", "assume", "mcmc", "draws"},
    "conditionals": set(),
    "factors": {"mcmc", "draws"},
    "step": {"iterations", "replicates"},
}


@click.command("check-derivation")
@click.argument("file", type=Path, metavar="FILE.py", required=False)
@click.option(
    "--starter",
    is_flag=False,
    flag_value=BUILTIN,
    metavar="[KIND]",
    help="Write a new FILE.py to start from. KIND is formulas (the default), conditionals, factors or step.",
)
@click.option("--orthogonal", is_flag=True, help="The formulas assume X'X = nI. Implied by beta_hat without X.")
@click.option("--known-sigma2", is_flag=True, help="They assume a known sigma2. Implied by taking sigma2.")
@click.option("--assume", metavar="NAME", multiple=True, help="point-mass, per-term-scales or jeffreys. Repeatable.")
@click.option("--mcmc/--no-mcmc", help="Whether to check by sampling too.  [default: for formulas, but not factors]")
@click.option("--draws", type=click.IntRange(min=1), help="Draws per chain.  [default: 2000]")
@click.option("--iterations", type=click.IntRange(min=1), help="Calls of a step in each replicate.  [default: 10]")
@click.option("--replicates", type=click.IntRange(min=1), help="Replicates of a step.  [default: 4000 to 40000]")
@click.option("--seed", type=click.IntRange(min=0), help="The random seed.  [default: a new one, reported]")
@report_options
def run_command(
    file: Path | None, starter: str | None, seed: int | None, output: OutputOptions, **settings: Any
) -> int:
    """Check your own formulas or sampler, and report which parts are wrong, and how.

    For any model, FILE.py defines model, a pm.Model, with any of conditionals (a dict of full conditionals), factors
    (a dict of the factors of the posterior) and step (a sampler's transition, or a dict of them).

    For the built-in model, it defines any of the formulas log_weight, location, scale_matrix, degrees_of_freedom,
    sigma2_shape, sigma2_scale, inclusion, mean and variance. Each is a function that takes, by name, any of X, y,
    gamma, n, p, tau0, tau1, alpha, a, b, s, sigma2 and beta_hat. Taking g, weights, u and v, or size_prior selects
    that prior.

    The file is run as Python code. Begin with --starter, whose file says what each function takes and returns.
    """
    context = click.get_current_context()
    given = {name for name in context.params if context.get_parameter_source(name) != ParameterSource.DEFAULT}
    if file is None and starter not in (None, *STARTERS):  # in --starter FILE.py, the option consumes the file
        file, starter = Path(str(starter)), BUILTIN
    if file is None:
        raise click.UsageError("Missing argument 'FILE.py'.")
    if starter is not None:
        if given - {"file", "starter"}:
            raise InputError("--starter only writes a file. Omit the other options.")
        return _write_starter(file, starter)

    from slabspec.support.progress import announce_compilation

    with announce_compilation(), redirect_stdout(sys.stderr):  # keeps the user's print output out of the result
        result = _check_file(file, seed, {name: value for name, value in settings.items() if name in given})
    return emit_result(result, output)


def _check_file(path: Path, seed: int | None, settings: dict[str, Any]) -> Any:
    from validation.custom_models.model_file import check_model_file, find_subjects
    from validation.derivation.check import check_derivation
    from validation.derivation.reference import FORMULA_NAMES
    from validation.user_code import run_user_file

    file = run_user_file(path)
    subjects = find_subjects(file, has_builtin_formulas=any(callable(file.namespace.get(x)) for x in FORMULA_NAMES))
    _validate_settings(settings, subjects or [BUILTIN], file.name)
    if not subjects:
        return check_derivation(file, random_seed=seed, **settings)
    options = {x: {name: settings[name] for name in SUBJECT_OPTIONS[x] & settings.keys()} for x in subjects}
    return check_model_file(file, options, seed)


def _validate_settings(settings: dict[str, Any], subjects: Collection[str], file_name: str) -> None:
    if settings.get("mcmc") is False and "draws" in settings and "factors" in subjects:
        raise InputError("--draws applies only to MCMC. Omit it, or omit --no-mcmc.")
    accepted = set().union(*(SUBJECT_OPTIONS[subject] for subject in subjects))
    if unused := [f"--{name.replace('_', '-')}" for name, value in settings.items() if value and name not in accepted]:
        raise InputError(f"{format_list(unused)} cannot be used with the {format_list(subjects)} of {file_name}.")


def _write_starter(file: Path, kind: str) -> int:
    validate_choice("starter", kind, STARTERS)
    try:
        with file.expanduser().open("xb") as stream:
            stream.write(files("validation").joinpath(STARTERS[kind]).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot create {file}: {error.strerror}. Choose another path.") from None
    click.echo(f"Wrote {file}. Add your {kind} to it, then run: slabcheck check-derivation {shlex.quote(str(file))}")
    return 0
