"""Runs `bisect` and plain bisection against simulated programs, and prints a Markdown table.

    python benchmarks/bisect_simulation.py [--searches 1000] [--seed 1]

A simulated run that passes takes 1 s plus up to 60 s in proportion to its count; a hang takes 5 min.
Neither search is told that any value fails. Exits 1 if a goal is missed.
"""

import argparse
import math
import random
import statistics
import sys

from simulated_lab import SimulatedLab, hung, passed

from stallscope.experiments.bisect.scale import Axis, CountSeries
from stallscope.experiments.bisect.strategy import Bisection


def threshold(chance, high, spread):
    def world(rng):
        first_bad = rng.randint(2, high) if spread == "even" else round(2 * (high / 2) ** rng.random())
        return first_bad, high, lambda n: n >= first_bad and rng.random() < chance

    return world


def constant_chance(rng):
    chance = rng.uniform(0.1, 0.9)
    return None, 1000, lambda n: rng.random() < chance


def chance_per_iteration(rng):
    each = 10 ** rng.uniform(-3, -1)
    return None, 1000, lambda n: rng.random() > (1 - each) ** n


def scattered(rng):
    share = rng.uniform(0.1, 0.6)
    bad = {n for n in range(1, 1001) if rng.random() < share}
    return None, 1000, bad.__contains__


WORLDS = {
    "Always hangs from T; T up to 10^9, log-uniform": threshold(1, 10**9, "log"),
    "Hangs 50% from T; T up to 1,000, uniform": threshold(0.5, 1000, "even"),
    "Hangs 50% from T; T up to 10^6, log-uniform": threshold(0.5, 10**6, "log"),
    "No threshold: 10 to 90% per run": constant_chance,
    "No threshold: 0.1 to 10% per iteration": chance_per_iteration,
    "No threshold: 10 to 60% of sizes always hang": scattered,
}


def ours(fails, high):
    def program(request):
        n = request.params["n"]
        return hung() if fails(n) else passed(1 + 60 * n / high)

    return Bisection(CountSeries(SimulatedLab(program), Axis("n", 1, high))).search()


def plain(fails, high):
    """Double until a run fails, then halve, believing every run. Returns the threshold and the runs."""
    good, bad, runs = 0, 1, 1
    while not fails(bad):
        if bad == high:
            return None, runs
        good, bad, runs = bad, min(2 * bad, high), runs + 1
    while bad - good > 1:
        middle, runs = (good + bad) // 2, runs + 1
        good, bad = (good, middle) if fails(middle) else (middle, bad)
    return (bad if good else None), runs


def measure(world, searches, seed):
    right, runs, plain_right, plain_runs, spare = 0, [], 0, [], []
    for index in range(searches):
        truth, high, fails = world(random.Random(f"{seed}-{index}"))
        result = ours(fails, high)
        right += result.first_bad == truth and (truth is None or result.exact)
        runs.append(len(result.trials) + len(result.controls))
        if truth:
            spare.append(2 * math.log2(truth) + 8 - len(result.trials))
        found, count = plain(fails, high)
        plain_right += found == truth
        plain_runs.append(count)
    return right, statistics.mean(runs), plain_right, statistics.mean(plain_runs), min(spare, default=None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--searches", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(f"| Program | Right, of {options.searches:,} | Mean runs | Plain bisection: right | Mean runs |")
    print("|---|---|---|---|---|")
    met, least_spare = True, 0
    for name, world in WORLDS.items():
        right, runs, plain_right, plain_runs, spare = measure(world, options.searches, options.seed)
        print(f"| {name} | {right:,} | {runs:.1f} | {plain_right:,} | {plain_runs:.1f} |", flush=True)
        met &= right >= 0.935 * options.searches
        if name.startswith("Always"):
            met &= right == options.searches and spare >= 0
            least_spare = spare
    print(
        f"\nWhere it always hangs, the worst search had {least_spare:.1f} of 2·log2(T) + 8 trials to spare."
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
