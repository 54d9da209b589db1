"""stallscope bisect"""

import sys
from pathlib import Path
from typing import Any

import click

from ..experiments.bisect.api import prepare
from ..experiments.bisect.condition import Condition
from ..model.searches import BisectResult
from ..recipe.params import split_list
from ..runner.target import Target
from ..runner.trials.request import Request
from ..runner.trials.search import Search
from .options import TargetCommand
from .searching import Progress, answer, search_options
from .terminal import say


class _Pausing(Progress):
    def __init__(self, search: Search[BisectResult], condition: Condition | None) -> None:
        super().__init__(condition=condition)
        self._search = search
        self._ready: str | None = None

    def prepare(self, request: Request) -> bool:
        if request.setting != self._ready:
            say(
                f"set up {request.setting}, then press Enter. "
                f"If that takes a reboot, repeat this command afterwards with --out {self._search.folder}"
            )
            if not (sys.stdin and sys.stdin.readline()):
                return False
            self._ready = request.setting
        return True


@click.command("bisect", cls=TargetCommand)
@click.option(
    "--param", metavar="NAME", help="A count, or a parameter with choices.  [default: the recipe's scale]"
)
@click.option("--good", metavar="VALUE", help="A value that passes.  [default: the smallest]")
@click.option(
    "--bad",
    metavar="VALUE",
    help="A value that fails; none above it is run.  [default: its -p value, or the recipe's max or default]",
)
@click.option("--choices", metavar="A,B,C", help="The values in order, such as driver folders or versions.")
@click.option("--bad-if", metavar="TEST", help="What counts as the fault, such as 'longest_stall_s > 20'.")
@click.option("--pause", is_flag=True, help="Wait for a manual step before each change of value.")
@search_options
def command(target: Target, out: Path | None, junit: Path | None, choices: str | None, **asked: Any) -> int:
    """Find the count, size or version at which a fault starts.

    Exits 0 with an answer ("no threshold" is one), and 1 without.

    \b
    Examples:
      stallscope bisect ze_peak --param iterations
      stallscope bisect --param n --good 1 --bad 5000 -- ./bench -n {{n}}
    """
    search = prepare(target, choices=split_list(choices or ""), **asked)
    condition = Condition.parse(asked["bad_if"]) if asked["bad_if"] else None
    progress = _Pausing(search, condition) if search.manual else Progress(condition=condition)
    return answer(search, out, junit, progress).exit_status
