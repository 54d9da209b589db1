"""`stallscope run`."""

from pathlib import Path

import click

from ..diagnosis.ending import OUR_ERROR, for_git
from ..experiments.ranks.folders import rank_folder
from ..experiments.run import folder_for, plan_like
from ..runner.follow import Unsaved
from ..runner.signals import Interrupted, leaving
from ..runner.supervise import supervise
from ..runner.target import Target
from .narrator import Narrator, tell
from .options import TargetCommand, conclude, evidence_options, target_options
from .slurm import slurm_options
from .terminal import complain, live_width


@click.command("run", cls=TargetCommand)
@target_options
@slurm_options
@click.option("--repeat", type=click.IntRange(min=1), metavar="N", help="Run N times and give the hang rate.")
@click.option(
    "--like",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="End a phase that takes far longer than these earlier results predict.",
)
@click.option(
    "--pty/--no-pty",
    default=None,
    help="Give the program terminals, or pipes.  [default: terminals for a recipe; for a command, as ours]",
)
@click.option(
    "--leftovers",
    type=click.Choice(["leave", "end"]),
    default="leave",
    show_default=True,
    help="What becomes of processes that outlive the program.",
)
@click.option("--catch-crash", is_flag=True, help="Trace the whole run, to have the stack if it crashes.")
@click.option(
    "--on-hang",
    type=click.Choice(["kill", "keep"]),
    default="kill",
    show_default=True,
    help="`keep` leaves a hung program running for your debugger.",
)
@evidence_options
@click.option(
    "--details",
    type=click.Choice(["trouble", "always", "never"]),
    default="trouble",
    show_default=True,
    help="When to gather packages, OpenCL platforms and the recipe's `collect`, after the run.",
)
@click.option("--git-bisect", is_flag=True, help="Exit 0, 1 or 125, as `git bisect run` expects.")
@click.option("-q", "--quiet", is_flag=True, help="No status line, and no message unless there is trouble.")
def command(
    target: Target,
    out: Path | None,
    junit: Path | None,
    repeat: int | None,
    like: Path | None,
    git_bisect: bool,
    quiet: bool,
) -> int:
    """Run a benchmark. If it stalls, say where and why; if it hangs, end it.

    It stands in for timeout(1): the program's output, input and exit status pass through. Exit status 124
    means hung or timed out, 1 a failed check, and 125 an error of ours.

    \b
    Examples:
      stallscope run demo
      stallscope run clpeak -- --compute-sp
      stallscope run bench.yaml -p iterations=50
      stallscope run --hang-after 1m --timeout 1h -- ./bench --size 4096
    """
    target = target.with_options(relay=True, stdin=True)
    plan = plan_like(target, like)
    named, out = out is not None, rank_folder(out, plan.name)
    if repeat:
        from .repeat import run_repeatedly

        return run_repeatedly(target, repeat, out, junit, plan.limits.expected_s, git_bisect, quiet)
    if target.slurm:
        raise click.UsageError("the Slurm options need --repeat; for one run, use srun")
    folder = folder_for(plan, target.options, out)
    narrator = None if quiet else Narrator(folder.results)
    watched = bool(narrator and live_width())
    late_status, unsaved = None, None
    try:
        result = supervise(
            plan, folder, target.options, target.command_line("run"), observer=narrator, watched=watched
        )
    except Interrupted as late:
        assert late.run
        result, late_status = late.run, late.exit_status
    except Unsaved as error:
        result, unsaved = error.result, error
    if result.stopped_for or result.outcome == "error":
        leaving.set()
    speak = not quiet or result.outcome != "passed"
    if speak:
        tell(result)
    if speak and result.outcome == "passed" and result.metrics:
        from .figures import tell_metrics

        tell_metrics(result.metrics)
    if unsaved:
        complain(unsaved)
    conclude(folder.results, result, junit, speak and not unsaved)
    if late_status:
        return late_status
    if unsaved and named and not result.exit_status:  # Whoever named a folder may go on to read it.
        return OUR_ERROR
    if git_bisect and result.outcome != "interrupted":
        return for_git(
            result.exit_status, usable=result.outcome != "error" and result.exit_code not in (125, 126, 127)
        )
    return result.exit_status
