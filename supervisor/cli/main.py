"""The `stallscope` command. A subcommand's module is imported only when it is used."""

import errno
import os
import signal
import sys
from importlib import import_module

import click

from .. import __version__
from ..diagnosis.ending import OUR_ERROR
from ..linux import inherited, procfs
from ..model.errors import StallscopeError
from ..text.secrets.known import KNOWN
from .terminal import complain, write

_MACHINES_FAULTS = (
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EROFS,
    errno.EIO,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOMEM,
)
COMMANDS = (
    "run",
    "attach",
    "triage",
    "bisect",
    "reduce",
    "order",
    "extract",
    "sweep",
    "suite",
    "known",
    "compare",
    "history",
    "report",
    "recipes",
    "init",
    "doctor",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f".{cmd_name}", __package__).command
        return command


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="stallscope")
def stallscope() -> None:
    """Run a benchmark and learn whether it is slow or hung, where, why, and what triggers it.

    \b
    Examples:
      stallscope triage demo
      stallscope run clpeak
      stallscope run --hang-after 1m -- ./bench --size 4096
      stallscope attach 4711
    """


def _undo_locale_coercion() -> None:
    """In the C locale Python sets LC_CTYPE for itself. The program must not inherit that."""
    if os.environ.get("LC_CTYPE") == "C.UTF-8" and "LC_CTYPE=C.UTF-8" not in procfs.read("self/environ"):
        del os.environ["LC_CTYPE"]


def _own_up(error: Exception) -> None:
    if isinstance(error, OSError) and error.errno in _MACHINES_FAULTS:
        place = f"{error.filename}: " if error.filename else ""
        complain(StallscopeError(f"cannot go on: {place}{error.strerror}"))
        return
    import traceback

    write(traceback.format_exc())
    complain(StallscopeError("stallscope itself failed", hint="this is a bug: please report the lines above"))


def main() -> None:
    """A subcommand returns its exit status, or None for 0."""
    inherited.fill_closed_streams()
    _undo_locale_coercion()
    KNOWN.learn_command(sys.argv[1:])
    try:
        status = stallscope.main(prog_name="stallscope", standalone_mode=False)
    except StallscopeError as error:
        complain(error)
        status = OUR_ERROR
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = OUR_ERROR
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        complain(StallscopeError(error.format_message(), context and f"see {context.command_path} --help"))
        status = OUR_ERROR
    except click.Abort:
        status = 128 + signal.SIGINT
    except Exception as error:
        _own_up(error)
        status = OUR_ERROR
    sys.exit(status)
