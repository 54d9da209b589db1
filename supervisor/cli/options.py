"""What several commands share: TARGET, parameters, limits, --out and --junit."""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from ..model.base import Result, Value
from ..model.errors import StallscopeError
from ..record.store import REPORT, write_whole
from ..runner.options import KEYWORDS
from ..runner.target import Target
from ..text.units import parse_duration
from .terminal import say, shown

Callback = Callable[..., Any]
_AFTER_DASHES = "stallscope.command"


class TargetCommand(click.Command):
    """A command that takes TARGET. click drops `--`, which here tells a command from a recipe."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            split = args.index("--")
            args, ctx.meta[_AFTER_DASHES] = args[:split], args[split + 1 :]
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS]", "(RECIPE [-- ARGS...] | -- COMMAND...)"]


class _Duration(click.ParamType[float]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return parse_duration(value)
        except StallscopeError as error:
            self.fail(f"{error.message}; {error.hint}", param, ctx)


class _OutputFile(click.Path):
    """Its folder is made at once, so that a bad path does not come to light only after the run."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        try:
            if not (ctx and ctx.resilient_parsing):
                path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            self.fail(f"cannot make {path.parent}: {error.strerror}", param, ctx)
        return path


DURATION = _Duration()
OUTPUT_FILE = _OutputFile(dir_okay=False, writable=True, readable=False)

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Folder for the results.  [default: a new one under stallscope-results/]",
)
end_on_option = click.option(
    "--end-on",
    type=click.Choice(["proven", "likely"]),
    help="Whether it takes proof to end a stuck run.  [default: proven; likely if a hang-after is stated]",
)
label_option = click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="NAME=VALUE",
    callback=lambda ctx, param, given: assignments(given, "--label"),
    help="Store this with the result, for `history`: driver=24.35.",
)
junit_option = click.option("--junit", type=OUTPUT_FILE, help="Also write JUnit XML to this file.")


def _complete_recipe(ctx: click.Context, param: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    from ..recipe.load import builtin_names

    names = [CompletionItem(name) for name in builtin_names() if name.startswith(typed)]
    return names or [CompletionItem(typed, type="file")]


_TARGET_OPTIONS = (
    click.argument("words", nargs=-1, shell_complete=_complete_recipe),
    click.option(
        "-p",
        "settings",
        multiple=True,
        metavar="NAME=VALUE",
        help="Set a parameter; for a command, declare it.",
    ),
)
_LIMIT_OPTIONS = (
    click.option("--stall-after", type=DURATION, help="Silence that is examined.  [default: 10s]"),
    click.option("--hang-after", type=DURATION, help="Time stuck that ends the run.  [default: 5m]"),
    end_on_option,
    click.option("--timeout", type=DURATION, help="Wall limit for one run.  [default: none]"),
    click.option("--grace", type=DURATION, help="Time between TERM and KILL.  [default: 2s]"),
    click.option(
        "--calls",
        type=click.Choice(["auto", "on", "off"]),
        help="Record OpenCL, Level Zero and CUDA calls.  [default: auto: OpenCL; all in a built-in recipe]",
    ),
    label_option,
    out_option,
    junit_option,
)


def limit_options(callback: Callback) -> Callback:
    """Those that go with any target, and --out and --junit."""
    return _with(_LIMIT_OPTIONS, callback)


def command_after_dashes() -> list[str]:
    words: list[str] = click.get_current_context().meta.get(_AFTER_DASHES, [])
    return words


def target_options(callback: Callback) -> Callback:
    """Use with `cls=TargetCommand`. The callback receives `target`, `out` and `junit`.

    Any of the command's options that is named after a field of Options goes into the target.
    """

    @functools.wraps(callback)
    def with_target(words: tuple[str, ...], settings: tuple[str, ...], **rest: Any) -> Any:
        options = {name: rest.pop(name) for name in KEYWORDS & rest.keys()}
        after = command_after_dashes()
        if len(words) > 1:
            raise click.UsageError(
                f'unexpected "{words[1]}": put -- before a command, or a recipe\'s arguments'
            )
        if not words and not after:
            raise click.UsageError("nothing to run: name a recipe, or put a command after --")
        params = assignments(settings, "-p")
        if words:
            return callback(target=Target.of(words[0], params, args=after, **options), **rest)
        return callback(target=Target.of(after, params, **options), **rest)

    return _with(_TARGET_OPTIONS, limit_options(with_target))


_EVIDENCE_OPTIONS = (
    click.option(
        "--passive", is_flag=True, help="Stop no thread before the verdict. Spins then pass for work."
    ),
    click.option(
        "--dump",
        "dumps",
        type=click.Choice(["core", "gdb"]),
        multiple=True,
        help="Save this too at the verdict.",
    ),
    click.option("--debuginfod", is_flag=True, help="Fetch symbols from the servers in DEBUGINFOD_URLS."),
    click.option("--kernel-log", metavar="FILE", type=click.Path(), help="Read this instead of /dev/kmsg."),
)


def evidence_options(callback: Callback) -> Callback:
    """Each is named after the field of Options that it sets."""
    return _with(_EVIDENCE_OPTIONS, callback)


def _with(options: Sequence[Callable[[Callback], Callback]], callback: Callback) -> Callback:
    for option in reversed(options):
        callback = option(callback)
    return callback


def assignments(settings: tuple[str, ...], flag: str) -> dict[str, Value]:
    values: dict[str, Value] = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not (name.strip() and equals):
            raise click.UsageError(f'{flag} takes NAME=VALUE, not "{setting}"')
        values[name.strip()] = value
    return values


def conclude(folder: Path, result: Result, junit: Path | None, speak: bool = True) -> None:
    """Say where the report is, and write --junit."""
    if junit:
        from ..report.formats.junit import render

        write_whole(junit, render(result).encode())
    if speak:
        say(f"report: {shown(folder / REPORT)}")
