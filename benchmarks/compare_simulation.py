"""How often `compare` cries wolf, and how often it finds a real slowdown. Seeded.

The peer is the usual rule: Student's t-test at 5% on each metric alone.

    python benchmarks/compare_simulation.py [COMPARISONS]
"""

import math
import random
import sys
from statistics import fmean, variance

from stallscope.experiments.compare.gate import compare_runs
from stallscope.model.run import Metric
from stallscope.model.sweeps import SweepTrial
from stallscope.stats.significance import t_quantile


def side(rng, metrics, runs, noise, slowdown=0.0):
    """Times with normal noise. Only the first metric is slowed."""
    means = [100 * (1 + slowdown), *[100] * (metrics - 1)]
    return [[mean * rng.gauss(1, noise) for mean in means] for _ in range(runs)]


def ours(old, new):
    def trial(values):
        metrics = tuple(Metric(f"m{n}", None, value, "ms", "lower") for n, value in enumerate(values))
        return SweepTrial(params={}, outcome="passed", folder="", duration_s=1.0, metrics=metrics)

    result = compare_runs({"old": list(map(trial, old)), "new": list(map(trial, new))})
    return [change.verdict for change in result.changes]


def t_test(old, new):
    verdicts = []
    for before, after in zip(zip(*old, strict=True), zip(*new, strict=True), strict=True):
        t = (fmean(after) - fmean(before)) / math.sqrt((variance(before) + variance(after)) / len(old))
        verdicts.append(
            "unknown" if abs(t) < t_quantile(0.05, 2 * len(old) - 2) else "worse" if t > 0 else "better"
        )
    return verdicts


def simulate(judge, metrics, runs, noise, slowdown, comparisons):
    """Without a slowdown, the comparisons that show any change; with one, those that find it."""
    rng = random.Random(f"{metrics} {runs} {noise} {slowdown}")
    count = 0
    for _ in range(comparisons):
        verdicts = judge(side(rng, metrics, runs, noise), side(rng, metrics, runs, noise, slowdown))
        count += verdicts[0] == "worse" if slowdown else "worse" in verdicts or "better" in verdicts
    return count


SERIES = {
    "5 sizes, named": [(f"size {4**n}", 2.0**n) for n in range(5)],
    "5 sizes, unnamed": [(None, 2.0**n) for n in range(5)],
    "50 repeats, the first slow": [(None, 5.0)] + [(None, 1.0)] * 49,
}


def simulate_series(series, runs, noise, slowdown, comparisons):
    """The same for one metric that is printed many times, of which the last is slowed."""
    rng = random.Random(f"{series} {runs} {noise} {slowdown}")

    def trial(slowdown):
        *rest, (label, mean) = SERIES[series]
        means = [*rest, (label, mean * (1 + slowdown))]
        metrics = (Metric("t", None, mean * rng.gauss(1, noise), "ms", "lower", 0, at) for at, mean in means)
        return SweepTrial(params={}, outcome="passed", folder="", duration_s=1.0, metrics=tuple(metrics))

    count = 0
    for _ in range(comparisons):
        sides = {"old": [trial(0) for _ in range(runs)], "new": [trial(slowdown) for _ in range(runs)]}
        verdicts = {change.verdict for change in compare_runs(sides).changes}
        count += "worse" in verdicts or (not slowdown and "better" in verdicts)
    return count


def main(comparisons=1000):
    cases = [(m, r, noise, 0.0) for m in (1, 30) for r in (3, 5, 10) for noise in (0.01, 0.05, 0.2)]
    cases += [(m, 10, 0.03, 0.1) for m in (1, 30)]
    print(f"| Metrics | Runs a side | Noise | Slowdown | Changes shown in {comparisons:,} | t-test alone |")
    print("|---|---|---|---|---|---|")
    for metrics, runs, noise, slowdown in cases:
        counts = [simulate(judge, metrics, runs, noise, slowdown, comparisons) for judge in (ours, t_test)]
        print(
            f"| {metrics} | {runs} | {noise:.0%} | {slowdown:.0%} | {counts[0]} | {counts[1]} |", flush=True
        )
    print("\n| One metric | Changes shown | Found when the last reading doubles |\n|---|---|---|")
    for series in SERIES:
        counts = [simulate_series(series, 5, 0.05, slowdown, comparisons) for slowdown in (0, 1)]
        print(f"| {series} | {counts[0]} | {counts[1]} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
