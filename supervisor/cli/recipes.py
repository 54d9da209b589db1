"""`stallscope recipes`: list, show and check recipes."""

import json
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from ..model.base import Value, as_text
from ..model.run import Metric, Phase
from ..model.verdict import Finding
from ..recipe.checks import failures
from ..recipe.load import builtin_names, find, load
from ..recipe.params import Param
from ..recipe.reader import Extracted, OutputReader
from ..recipe.schema import json_schema
from ..text.terminal import visible
from ..text.units import counted
from .options import assignments

_VERIFIED = {"program": "the real program", "documentation": "documented output"}


@click.group(invoke_without_command=True)
@click.pass_context
def command(ctx: click.Context) -> None:
    """List the built-in recipes, or show or check one.

    \b
    Examples:
      stallscope recipes
      stallscope recipes show ze_peak
      stallscope recipes check bench.yaml --against saved.log
    """
    if ctx.invoked_subcommand is None:
        rows = [("NAME", "PROGRAM", "FOUND", "CHECKED AGAINST", "WHAT IT RUNS")]
        for recipe in map(load, builtin_names()):
            program = as_text(recipe.params["binary"].default or "(-p binary=PATH)")
            found = "yes" if recipe.installed() else "no"
            rows.append(
                (recipe.name, program, found, _VERIFIED.get(recipe.verified, "-"), recipe.description)
            )
        _table(rows)


@command.command()
@click.argument("recipe")
def show(recipe: str) -> None:
    """Print a recipe's file."""
    load(recipe)
    click.echo(find(recipe)[0].read_bytes(), nl=False)


@command.command()
def schema() -> None:
    """Print the JSON Schema of a recipe, for editors."""
    click.echo(json.dumps(json_schema(), indent=1))


@command.command()
@click.argument("source", metavar="RECIPE")
@click.option(
    "--against",
    type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path),
    metavar="LOG",
    help="Show what it extracts from this saved output; - reads stdin.",
)
@click.option("-p", "settings", multiple=True, metavar="NAME=VALUE", help="Set a parameter.")
def check(source: str, against: Path | None, settings: tuple[str, ...]) -> int:
    """Check a recipe without running it.

    Exits 125 if the recipe is bad, and 1 if it would fail a run that printed LOG.
    """
    recipe = load(source)
    given: dict[str, Value] = recipe.stand_ins() | assignments(settings, "-p")
    plan = recipe.plan(given)
    parts = (("phase", plan.phases), ("metric", plan.metrics), ("check", plan.checks))
    _table(
        [(f"{recipe.name}: valid, with " + ", ".join(counted(len(rules), noun) for noun, rules in parts),)]
    )
    if against is None:
        rows = [("command", shlex.join(plan.argv))]
        rows += [("env", f"{name}={value}") for name, value in plan.env.items()]
        rows += [("param", _describe(param, plan.params[name])) for name, param in recipe.params.items()]
        _table(rows)
        return 0
    reader, tail = OutputReader(plan), ""
    events: list[Extracted] = []
    with click.open_file(str(against), encoding="utf-8-sig", errors="replace") as log:
        log.reconfigure(newline="")  # type: ignore[attr-defined]
        while text := log.read(2**16):
            events += reader.feed(0, "stdout", text)
            tail = (tail + text)[-4096:]
    events += reader.finish(0, even_stale=True)
    events += failures(
        plan, [event for event in events if isinstance(event, Metric)], tail, reader.unreadable
    )
    seen = {event.name for event in events if isinstance(event, Phase)}
    fixed = [rule.name for rule in plan.phases if "<name>" not in rule.start and "{" not in rule.name]
    unseen = [name for name in fixed if name not in seen]
    _table([*map(_row, events), *(("unseen", f"phase {name}") for name in unseen)])
    return int(any(isinstance(event, Finding) for event in events))


def _describe(param: Param, value: Value) -> str:
    notes = ["required"] if param.default is None else []
    notes += [
        f"{word} {bound}" for word, bound in (("min", param.min), ("max", param.max)) if bound is not None
    ]
    notes += [f"of {', '.join(map(as_text, param.choices))}"] if param.choices else []
    notes += [param.description] if param.description else []
    return f"{param.name}={as_text(value)}" + (f"  ({'; '.join(notes)})" if notes else "")


def _row(event: Extracted) -> tuple[str, str]:
    if isinstance(event, Phase):
        return "phase", event.name
    if isinstance(event, Metric):
        return "metric", f"{'  ' if event.phase else ''}{event.name} = {event.value:.12g} {event.unit or ''}"
    return "FAILS", event.text


def _table(rows: Iterable[Sequence[str]]) -> None:
    cells = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
