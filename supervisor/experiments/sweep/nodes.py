"""Names the node that does not behave like the others."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from ...model.base import Value, as_text
from ...model.sweeps import NODE, OddNode, SweepTrial
from ...model.verdict import tally
from ...stats.series import Measure, Series, judged, measurements
from ...stats.significance import MIN_RUNS, exact_test, outliers, shift
from ...text.changes import place

_ALPHA = 0.05
_MARGIN = 0.1  # healthy nodes of one model differ by a few per cent


def odd_nodes(trials: Sequence[SweepTrial], axes: Sequence[str]) -> list[OddNode]:
    """Compare the nodes within each combination of the other axes. A node gets its first few reasons."""
    groups: dict[str, dict[str, list[SweepTrial]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        if trial.judged:
            others: dict[str, Value] = {axis: trial.params[axis] for axis in axes if axis != NODE}
            groups[place("", others)][as_text(trial.params[NODE])].append(trial)
    reasons = defaultdict(list)
    measured = []
    for where, nodes in groups.items():
        for node, why in _by_outcome(nodes):
            reasons[node].append(why + where)
        found = dict(zip(nodes, measurements(list(nodes.values()), by_place=False), strict=True))
        for measure in judged({m: s for each in found.values() for m, s in each.items()}):
            measured.append(
                (where, measure, {n: each[measure] for n, each in found.items() if measure in each})
            )
    for where, measure, values in measured:
        for node, why in _by_metric(measure, values, _ALPHA / len(measured)):
            reasons[node].append(why + where)
    return [OddNode(node, "; ".join(whys[:3])) for node, whys in reasons.items()]


def _by_outcome(nodes: Mapping[str, Sequence[SweepTrial]]) -> Iterator[tuple[str, str]]:
    faulty = {node: [t.outcome for t in runs if t.outcome != "passed"] for node, runs in nodes.items()}
    clean = [node for node in nodes if not faulty[node]]
    if len(clean) == 1 and len(nodes) > 2:
        yield clean[0], "it is the only node that always passed"
    if 2 * len(clean) < len(nodes):
        return
    clean_runs = sum(len(nodes[node]) for node in clean)
    for node, outcomes in faulty.items():
        runs = len(nodes[node])
        # A fault that comes and goes has to land on some node.
        table = (0, clean_runs, len(outcomes), runs)
        if outcomes and (len(outcomes) == runs or exact_test([table])[0] <= _ALPHA / len(nodes)):
            what = ", ".join(f"{outcome} in {count} of {runs}" for outcome, count in tally(outcomes).items())
            yield node, f"{what}, while {'the others' if len(clean) == len(nodes) - 1 else 'most'} passed"


def _by_metric(measure: Measure, nodes: Mapping[str, Series], alpha: float) -> Iterator[tuple[str, str]]:
    typical = {node: median(found.values) for node, found in nodes.items()}
    if len(nodes) < 2 or min(typical.values()) <= 0:
        return
    better = next(iter(nodes.values())).better
    names = sorted(nodes, key=typical.__getitem__, reverse=better == "lower")
    usual = names[len(names) // 2]  # of two, the better
    if all(len(found.values) >= MIN_RUNS for found in nodes.values()) and (better or len(nodes) > 2):
        shifts = {
            node: shift(nodes[usual].values, found.values, threshold=_MARGIN, alpha=alpha / (len(nodes) - 1))
            for node, found in nodes.items()
        }
        apart = [node for node in names if shifts[node].direction in ("up", "down")]
    else:
        apart = [names[index] for index in outliers([math.log(typical[node]) for node in names], alpha)]
    for node in apart:
        ratio = typical[node] / typical[usual]
        if abs(ratio - 1) > _MARGIN and (better is None or (ratio < 1) == (better == "higher")):
            name = measure.name + (f" in {measure.phase}" if measure.phase else "")
            value = f"{typical[node]:.5g} {measure.unit or ''}".rstrip()
            yield node, f"{name} is {value}, {ratio:.2g}× that of {usual}"
