"""Puts a bisection's answer into sentences."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...model.searches import BisectResult, Fit
from ...runner.trials.request import Attempt
from ...stats.fit import fit_points
from ...stats.rates import in_words, percent
from ...text.units import counted, format_duration
from ..words import does, still_compiling
from .condition import Condition
from .scale import Axis, CountSeries, Tally

if TYPE_CHECKING:
    from .changepoint import Belief

_NO_THRESHOLD = {
    "chance": "it {does} by chance, whatever {param} is",
    "chance-per-iteration": "it {does} more often as {param} grows, as with a constant chance per iteration",
    "scattered": "it {does} at scattered values of {param}, between others that pass",
}

_STEADIEST = 1e-4  # Run times vary by more than this share, so a sharper boundary is one of the count.


def climbing(axis: Axis, tallies: Mapping[int, Tally]) -> str:
    return f"passes up to {axis.value(max(tallies))}" if tallies else "starting at the cheap end"


def narrowing(axis: Axis, belief: Belief) -> str:
    best = belief.likeliest()
    if best is None or (belief.no_threshold > 0.5 and not belief.bracket):
        return f"perhaps no threshold ({percent(belief.no_threshold)})"
    good, bad = belief.bracket or best[:2]
    sure = f" ({percent(best.probability)} sure)" if (good, bad) == best[:2] and bad - good == 1 else ""
    return f"good {axis.value(good)}, bad {axis.value(bad)}{sure}"


def growth(fit: Fit, param: str) -> str:
    power = {1: "", 2: "²", 3: "³"}[fit.power]
    return format_duration(fit.fixed_s) + (f" + {fit.each_s:.3g} s × {param}{power}" if fit.each_s else "")


def explained(
    result: BisectResult,
    series: CountSeries,
    tallies: Mapping[int, Tally],
    belief: Belief | None,
    ends: tuple[int, int] | None,
    condition: Condition | None,
    caveats: Sequence[str],
) -> BisectResult:
    notes = []
    limit_s = condition.time_limit_s if condition and ends else None
    summary = " ".join((_summary(result, series, tallies, belief), *caveats))
    if ends and series.axis.counts and not condition and (timed := _length_of_time(result, series, *ends)):
        limit_s, sentence = timed
        if limit_s is None:
            notes.append(sentence)
        else:
            summary += " " + sentence
    if ends and (caveat := unchecked_below(series)):
        summary += " " + caveat
    if ends and belief and belief.bracket == ends and (lowest := belief.interval().last_good) < ends[0]:
        notes.append(f"If the fault comes and goes, it may start anywhere above {series.axis.value(lowest)}.")
    if len(phases := _failing_phases(series)) > 1:
        places = ", ".join(f'"{phase}" at {series.axis.value(x)}' for phase, x in phases.items())
        notes.append(f"The phase moves with {result.param}: {places}.")
    if result.answer == "no-fault" and series.axis.counts:
        notes.append(
            f"Nothing above {result.param}={series.axis.high} was run. A larger --bad searches higher."
        )
    notes += still_compiling([attempt for _, attempt in series.attempts])
    others: dict[str, list[int]] = {}
    for position, attempt in series.attempts:
        if attempt.judgement == "different" and attempt.signature:
            others.setdefault(attempt.signature.text, []).append(position)
    notes += [
        f"Left out as another fault, at {_some(series.axis, at)}: {text}." for text, at in others.items()
    ]
    if others and result.answer == "no-fault":
        notes.append("To find where a fault stops, give --good the larger value and --bad the smaller.")
    return replace(result, summary=summary, notes=tuple(notes), time_limit_s=limit_s)


def caveats(
    result: BisectResult,
    series: CountSeries,
    tallies: Mapping[int, Tally],
    ends: tuple[int, int] | None,
    provisional: Attempt | None,
) -> list[str]:
    """Every trial that a plain reading of the answer would not allow."""
    found, seen = [], result.failure_rate
    if ends and result.answer == "threshold":
        if seen and seen.rate < 1:
            found.append(f"The fault is intermittent: from there up it struck {in_words(seen)}.")
        if strays := [x for x, tally in tallies.items() if x <= ends[0] and tally.failures]:
            found.append(f"It also struck below that, at {result.param}={_some(series.axis, strays)}.")
    if provisional and result.answer != "undecided":
        found.append(
            f"The budget left no time to sit out {provisional.request.setting}, which was ended early, "
            f"after {format_duration(provisional.run.duration_s)}."
        )
    return found


def meets_another_fault(result: BisectResult) -> bool:
    """Whether the value just below the first bad one ends in another way."""
    if result.first_bad is None or result.exact:
        return False
    if result.last_good is None:
        return True
    below = f"{result.param}={result.first_bad - 1}" if isinstance(result.first_bad, int) else None
    return any(t.setting == below and t.judgement == "different" for t in (*result.trials, *result.controls))


def _summary(
    result: BisectResult, series: CountSeries, tallies: Mapping[int, Tally], belief: Belief | None
) -> str:
    axis, param, verb = series.axis, result.param, does(result.signature)
    seen = in_words(result.failure_rate) if result.failure_rate else ""
    sure = f"{percent(result.confidence)} sure"
    match result.answer:
        case "threshold" | "gradual":
            good, bad = result.last_good, result.first_bad
            if meets_another_fault(result):
                passes = "no value passed" if good is None else f"it passes at {param}={good}"
                text = f"It {verb} from {param}={bad}. Just below that it shows another fault, and {passes}."
            elif result.exact:
                text = f"It {verb} from {param}={bad}, and passes at {param}={good} ({sure})."
            else:
                text = (
                    f"It {verb} from somewhere above {param}={good} and no later than {param}={bad} ({sure})."
                )
            if result.answer == "gradual":
                return text + " Between them the boundary moves from run to run."
            return text
        case "no-fault":
            return _no_fault(result, series, tallies)
        case "always":
            return f"No threshold: it {verb} even at {axis.setting(min(tallies))}, and in {seen}."
        case "undecided":
            if belief and not any(tally.passes for tally in tallies.values()):
                return f"Undecided: it {verb} at {axis.setting(min(tallies))}, and no value has passed."
            if belief:
                return f"Undecided: it {verb} in {seen}, too few to tell a threshold from chance."
            return "Undecided: " + (
                f"it {climbing(axis, tallies)} so far." if tallies else "no trial passed."
            )
    if belief and belief.accounts[result.answer] < 0.8 * belief.no_threshold:
        return f"No single threshold: it {verb} in {seen}, below values of {param} that pass."
    text = f"No single threshold: {_NO_THRESHOLD[result.answer].format(does=verb, param=param)}."
    if result.answer == "scattered":
        passing, failing = ([x for x in tallies if tallies[x][side]] for side in (0, 1))
        between = [x for x in passing if x > min(failing)] or passing
        return f"{text} Bad: {_some(axis, failing)}. Good: {_some(axis, between)}."
    return f"{text} The fault struck {seen}."


def unchecked_below(series: CountSeries) -> str:
    """A check's `when` draws a boundary of its own, which is not the program's."""
    failing = [(x, one) for x, one in series.attempts if one.judgement == "reproduced"]
    if not failing:
        return ""
    start, bad = min(failing, key=lambda pair: pair[0])
    passing = [(x, one) for x, one in series.attempts if one.judgement == "passed" and x < start]
    if not passing or not max(passing, key=lambda pair: pair[0])[1].escapes(bad):
        return ""
    return (
        f"But the check that fails applies only from {series.axis.setting(start)}: "
        "the runs below it were not checked, and may be just as wrong."
    )


def _no_fault(result: BisectResult, series: CountSeries, tallies: Mapping[int, Tally]) -> str:
    axis, top = series.axis, max(tallies)
    passed = f"passed up to {axis.setting(top)} ({counted(tallies[top].passes, 'run')} there)"
    if not result.fits or result.predicted_at is None or result.predicted_s is None:
        return f"No threshold: it {passed}."
    whole = result.fits[0]
    slower = whole.seconds(max(top, 0)) > 1.25 * whole.seconds(max(min(tallies), 0))
    text = f"No threshold: it only gets slower, and {passed}." if slower else f"No threshold: it {passed}."
    untried = ", which no trial had the time to finish" if result.predicted_at > top else ""
    return (
        f"{text} A run takes {growth(whole, result.param)}: the predicted time is "
        f"{format_duration(result.predicted_s)} at {axis.setting(result.predicted_at)}{untried}."
    )


def _failing_phases(series: CountSeries) -> dict[str, int]:
    """Each phase in which the fault struck, with the smallest value at which it did."""
    phases: dict[str, int] = {}
    for position, attempt in sorted(series.attempts, key=lambda pair: pair[0]):
        if attempt.judgement == "reproduced" and attempt.phase:
            phases.setdefault(attempt.phase, position)
    return phases


def _length_of_time(
    result: BisectResult, series: CountSeries, last_good: int, first_bad: int
) -> tuple[float | None, str] | None:
    """A count and a length of time draw the same boundary. Only further evidence says which it is."""
    if result.answer == "threshold" and first_bad - last_good < last_good * _STEADIEST:
        return None
    phases = _failing_phases(series)
    phase = next(iter(phases), None)
    gaps, lengths = [], []
    for count, attempt in series.attempts:
        run = attempt.run
        spans = [span for span in run.phases if span.name == phase]
        if attempt.judgement == "passed" and (spans or phase is None):
            gaps.append((count, max((span.longest_gap_s for span in spans), default=run.longest_stall_s)))
            spans_s = ((span.end_s or run.duration_s) - span.start_s for span in spans)
            lengths.append((count, max(spans_s, default=run.duration_s)))
    for points, measure in ((gaps, " without output"), (lengths, "")):
        if len({count for count, _ in points}) < 2:
            continue
        fit = fit_points("", points)
        limit_s = fit.seconds(max(last_good, 0) + 0.5)
        if fit.power == 1 and not fit.fixed_s:
            # Unflushed output is seen late, which shortens every gap alike and leaves their slope true.
            limit_s = statistics.linear_regression(*zip(*points, strict=True)).slope * (last_good + 0.5)
        if limit_s < 0.2 or fit.fixed_s > limit_s / 2:
            continue
        about = f"about {format_duration(float(f'{limit_s:.2g}'))}{measure}"
        logged = result.signature is not None and result.signature.kernel_log
        if logged or len(phases) > 1 or result.answer == "gradual":
            return limit_s, f"The boundary is a length of time: it fails once a phase passes {about}."
        what = f'the phase "{phase}"' if phase else "the run"
        return None, (
            f"It fails once {what} passes {about}. If the limit is that time, and not the count, "
            "the boundary will lie elsewhere on a faster device."
        )
    return None


def _some(axis: Axis, positions: list[int]) -> str:
    values = [str(axis.value(x)) for x in sorted(set(positions))]
    return ", ".join(values[:6]) + (f" and {len(values) - 6} more" if len(values) > 6 else "")
