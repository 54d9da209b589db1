"""`stallscope doctor`."""

import click
import msgspec

from .. import __version__
from ..experiments.doctor import Check, examine
from ..probes.machine import environment
from ..text.terminal import visible
from ..text.units import counted
from .terminal import print_line

_COLOURS = {"ok": "green", "gap": "yellow", "failed": "red"}


@click.command("doctor")
@click.option(
    "--device",
    default="auto",
    show_default=True,
    help="Where the health check runs: cpu, gpu, an index or part of a name.",
)
@click.option("--no-health-check", is_flag=True, help="Run no kernel, as on a GPU that others are timing.")
@click.option("--json", "as_json", is_flag=True, help="Print the machine and the checks as JSON.")
def command(device: str, no_health_check: bool, as_json: bool) -> int:
    """Say what can be captured on this machine, as this user, and how to close each gap.

    A gap means that some evidence will be missing. The exit status is 1 only if a check failed.

    \b
    Examples:
      stallscope doctor
      stallscope doctor --no-health-check --json
    """
    machine = environment.basic()
    pending = examine(machine, None if no_health_check else device)
    if as_json:
        checks = list(pending)
        print_line(
            msgspec.json.format(msgspec.json.encode({"environment": machine, "checks": checks})).decode()
        )
    else:
        place = f", in a container ({machine.container})" if machine.container else ""
        system = f"{machine.distribution}, Linux {machine.kernel.partition(' ')[0]}"
        print_line(visible(f"stallscope {__version__} as {machine.user or 'this user'} on {system}{place}\n"))
        checks = [_shown(check) for check in pending]
        gaps, failed = (sum(check.state == state for check in checks) for state in ("gap", "failed"))
        print_line(f"\n{counted(len(checks), 'check')}: {counted(gaps, 'gap')}, {failed} failed")
    return int(any(check.state == "failed" for check in checks))


def _shown(check: Check) -> Check:
    state = click.style(check.state.ljust(6), fg=_COLOURS[check.state], bold=True)
    print_line(f"{state}  {visible(f'{check.what}: {check.detail}'.removesuffix(': '))}")
    if check.fix:
        print_line(f"        {click.style('fix:', bold=True)} {visible(check.fix)}")
    return check
