"""The `slabcheck` command: its subcommands, and the mapping of exceptions to exit statuses."""

import gc
import sys
import traceback
from importlib import import_module

import click

from slabcheck.shadowing import check_packages_not_shadowed
from slabspec.errors import InputError

COMMANDS = (
    "validate",
    "exact",
    "bounds",
    "sensitivity",
    "check-draws",
    "check-derivation",
    "appendix",
    "lessons",
    "classroom",
    "suite",
    "calibrate",
    "selftest",
    "report",
)
BAD_INPUT, CRASH, SYSTEM_ERROR, INTERRUPTED = 2, 70, 74, 130


class LazyCommandGroup(click.Group):
    """Imports each subcommand on demand, as the attribute `run_command` of the module of the same name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module_name = f"slabcheck.cli.commands.{cmd_name.replace('-', '_')}"
        return import_module(module_name).run_command if cmd_name in COMMANDS else None


@click.group(cls=LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="slabcheck")
def slabcheck() -> None:
    """Check the exact posterior of spike-and-slab regression against MCMC.

    Exit status: 0 agree or done, 1 disagree, 2 bad input, 3 inconclusive.
    """


def run_command(arguments: list[str]) -> int:
    """Run a command and return its exit status. No failure shares a status with a verdict."""
    try:
        check_packages_not_shadowed()
        return slabcheck.main(arguments, prog_name="slabcheck", standalone_mode=False, obj=arguments) or 0
    except click.ClickException as error:
        error.show()
        return BAD_INPUT
    except InputError as error:
        return _report_error(BAD_INPUT, f"Error: {error}", error)
    except click.Abort as error:
        return _report_error(INTERRUPTED, "Interrupted.", error.__cause__)
    except OSError as error:
        return _report_error(SYSTEM_ERROR, f"Error: {error}", error)
    except Exception:
        traceback.print_exc()
        click.echo("slabcheck crashed, so there is no verdict. This is a bug: please report it.", err=True)
        return CRASH


def _report_error(status: int, message: str, error: BaseException | None) -> int:
    click.echo("\n".join([message, *getattr(error, "__notes__", ())]), err=True)
    return status


def main() -> None:
    """Run the console script and exit."""
    gc.set_threshold(200_000)  # imports create many long-lived objects, which the default would scan repeatedly
    status = run_command(sys.argv[1:])
    gc.freeze()  # skips the collection at interpreter exit
    sys.exit(status)
