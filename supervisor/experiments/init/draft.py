"""Writes a commented recipe from one run."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence

from ...model.limits import Limits
from ...model.run import Chunk, RunResult
from ...recipe.params import number
from ...recipe.templates import is_template
from ...text.secrets.names import HIDDEN
from ...text.units import format_duration, parse_duration
from .clues import SeenMetric
from .survey import survey

_COUNT = re.compile(
    r"(--?(?:n|i|(?:num[-_]?|n)?(?:iter(?:ation)?s?|times|steps|runs?|reps|repeats?|loops|count)))(?:=(.+))?"
)
_LAUNCHERS = ("mpirun", "mpiexec", "srun", "nice")  # whose -n counts something else
_ROUND_LIMITS = ("10s", "20s", "30s", "1m", "2m", "5m", "10m", "20m", "30m", "1h", "2h", "5h", "12h", "24h")
_ADVICE = "# Delete what you don't want: a metric that never appears fails a run, unless it is optional."


def draft(run: RunResult, name: str, folder: str) -> str:
    """The text of a recipe that, kept in `folder`, does this run again."""
    lines = [
        f"# Drafted by `stallscope init` from one run ({run.outcome}, {format_duration(run.duration_s)}).",
        _ADVICE,
        f"name: {_scalar(name)}",
        *_command(run.command, run.cwd, folder),
        *_watch(run),
        *_reading(run.output, run.duration_s),
    ]
    return "\n".join(lines) + "\n"


def draft_from_log(log: str, command: Sequence[str], cwd: str, name: str, folder: str) -> str:
    """The same from saved output, which says nothing of time. Without a command, -p gives the program."""
    unknown = ['command: ["{{ binary }}"]  # put the program and its arguments here', "params: {binary: {}}"]
    lines = [
        "# Drafted by `stallscope init` from a log.",
        _ADVICE,
        f"name: {_scalar(name)}",
        *(_command(command, cwd, folder) if command else unknown),
        *_reading([Chunk(0, "stdout", log)], 0),
    ]
    return "\n".join(lines) + "\n"


def _reading(output: Sequence[Chunk], duration_s: float) -> Iterator[str]:
    phases, seen = survey(output, duration_s)
    if phases:
        yield "\nphases:"
    for phase in phases:
        yield f"  # {_comment(phase.line)}" + (f"  ({format_duration(phase.length_s)})" if duration_s else "")
        yield f"  - {{name: {_scalar(phase.name)}, start: {_pattern(phase.start)}}}"
    metrics = [metric for metric in seen if not metric.doubtful]
    yield "\nmetrics:" if metrics else "\n# No figures were seen. A metric looks like this:\n# metrics:"
    for metric in metrics:
        yield from _metric(metric)
    if not metrics:
        yield r"#   - {name: speed, pattern: 'speed: (?P<value>[\d.]+)', unit: GB/s}"
        return
    if doubtful := [metric.rule for metric in seen if metric.doubtful]:
        yield "  # These are no times or rates, but you may want to check them:"
        for rule in doubtful[:5]:
            yield f"  # - {{name: {_scalar(rule.name)}, pattern: {_pattern(rule.pattern)}}}"
    last = metrics[-1]
    low, high = min(last.values), max(last.values)
    yield "\n# To fail a run on a value:\n# checks:"
    bounds = f"min: {low - abs(low) / 2:.3g}, max: {high + abs(high):.3g}"
    yield f"#   - {{metric: {_scalar(last.rule.name)}, {bounds}}}"


def _command(command: Sequence[str], ran_in: str, folder: str) -> Iterator[str]:
    argv = list(command)
    if "/" in argv[0] and not os.path.isabs(argv[0]):
        path = os.path.relpath(os.path.join(ran_in, argv[0]), folder)
        argv[0] = path if "/" in path else f"./{path}"
    secrets = itertools.count(1)
    words = [_word(word, secrets) for word in argv]
    count = None
    for at, word in enumerate(argv if os.path.basename(argv[0]) not in _LAUNCHERS else []):
        flag = _COUNT.fullmatch(word)
        value = flag and number(flag[2] or "".join(argv[at + 1 : at + 2]))
        if flag and isinstance(value, int) and value > 0:
            count = value
            words[at if flag[2] else at + 1] = (f"{flag[1]}=" if flag[2] else "") + "{{ n }}"
            break
    yield f"command: [{', '.join(map(_scalar, words))}]"
    if (cwd := os.path.relpath(ran_in, folder)) != ".":
        yield f"cwd: {_scalar(cwd)}"
    asked = [f"  secret_{at}: {{}}  # not stored: give it with -p" for at in range(1, next(secrets))]
    if count:
        yield "\n# This looks like a count of work, which triage and bisect can vary."
        yield from ("params:", f"  n: {{default: {count}, min: 1}}", *asked, "scale: n")
    else:
        yield from ("params:", *asked) if asked else ()
        yield '\n# For triage and bisect, write "{{ n }}" for the count of work in the command, and add:'
        yield "# params: {n: {default: 1000, min: 1}}\n# scale: n"


def _word(word: str, secrets: Iterator[int]) -> str:
    first, *rest = (
        f"{{% raw %}}{part}{{% endraw %}}" if is_template(part) else part for part in word.split(HIDDEN)
    )
    return first + "".join(f"{{{{ secret_{next(secrets)} }}}}{part}" for part in rest)


def _pattern(source: str) -> str:
    """It was made from output whose secrets were hidden, and will meet output that has them."""
    return _scalar(source.replace(re.escape(HIDDEN), ".+?"))


def _watch(run: RunResult) -> Iterator[str]:
    usual = Limits()
    # The silence that ended a run says nothing of a healthy one.
    silence_s = run.longest_stall_s if run.stopped_for is None else 0
    if run.stopped_for is None:
        yield f"\n# Its longest silence was {format_duration(silence_s)}."
    else:
        yield "\n# It did not finish, so these are the usual limits."
    yield f"watch:\n  stall_after: {_rounded_up(max(usual.stall_after_s, 3 * silence_s))}"
    if run.stopped_for is None:
        yield f"  hang_after: {_rounded_up(max(60, 10 * silence_s))}  # ends a run that only looks stuck, too"
    else:
        yield f"  # hang_after: {_rounded_up(usual.hang_after_s)}  # ends a run that only looks stuck, too"
    yield f"  # timeout: {_rounded_up(max(600, 10 * run.duration_s))}  # ends even a run that is working"


def _metric(metric: SeenMetric) -> Iterator[str]:
    times = f"  (seen {len(metric.values):,} times)" if len(metric.values) > 1 else ""
    yield f"  # {_comment(metric.line)}{times}"
    rule = metric.rule
    yield f"  - name: {_scalar(rule.name)}"
    for key in ("pattern", "json", "csv", "unit", "better", "decimal", "suffix"):
        if value := getattr(rule, key):
            yield f"    {key}: {_pattern(value) if key == 'pattern' else _scalar(value)}"
    if rule.optional:
        yield "    optional: true"


def _rounded_up(seconds: float) -> str:
    return next((limit for limit in _ROUND_LIMITS if parse_duration(limit) >= seconds), f"{seconds:.0f}s")


def _comment(line: str) -> str:
    return "".join(char for char in " ".join(line.split())[:90] if char.isprintable())


def _scalar(text: str) -> str:
    if re.fullmatch(r"-{0,2}[\w./][\w./=+-]*(?: [\w./=+-]+)*", text) and text.lower() != "null":
        return text
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return (
        '"'
        + "".join(
            char if char.isprintable() and char not in '"\\' else f"\\U{ord(char):08x}" for char in text
        )
        + '"'
    )
