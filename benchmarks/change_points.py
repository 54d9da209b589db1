"""How well `history` places a step, and how often it sees one in a flat series. Seeded.

The peers are Apache Otava and ruptures, if they are installed: `pip install apache-otava ruptures`.

    python benchmarks/change_points.py [SERIES] [DETECTOR...]
"""

import importlib.util
import math
import random
import sys
import time
from itertools import pairwise
from statistics import median

import numpy as np

from stallscope.stats.level_shifts import level_shifts

NIGHTS, NOISE, STEP, THRESHOLD = 60, 0.03, 0.10, 0.05


def normal(rng):
    return rng.gauss(0, NOISE)


def heavy_tails(rng):
    """Student's t with 3 degrees of freedom, scaled to the same standard deviation."""
    return NOISE / math.sqrt(3) * rng.gauss(0, 1) / math.sqrt(rng.gammavariate(1.5, 2) / 3)


def outliers(rng, noise=normal):
    """One night in twenty is 15% to 100% slower."""
    return noise(rng) + (math.log(rng.uniform(1.15, 2)) if rng.random() < 0.05 else 0)


NOISES = {
    "normal": normal,
    "heavy tails": heavy_tails,
    "outliers": outliers,
    "both": lambda rng: outliers(rng, heavy_tails),
}


def series(rng, noise, step_at=NIGHTS):
    factor = rng.choice((1 + STEP, 1 - STEP))
    return [100 * math.exp(noise(rng)) * (factor if night >= step_at else 1) for night in range(NIGHTS)]


def ours(values):
    return [shift.at for shift in level_shifts(values)]


def otava(values):
    """With its defaults, and our least size of a change."""
    from otava.series import AnalysisOptions, Metric, Series

    options = AnalysisOptions()
    options.min_magnitude = THRESHOLD
    found = Series("bench", None, list(range(len(values))), {"time": Metric()}, {"time": values}, {})
    return [point.index for point in found.analyze(options).change_points["time"]]


def ruptures(values):
    """PELT with its robust cost. On 40 series, penalties of 3, 6 and 8 placed no more steps."""
    from ruptures import Pelt

    logs = np.log(values)
    noise = np.median(np.abs(np.diff(logs))) / 0.954
    edges = [0, *Pelt(model="l1", min_size=5, jump=1).fit(logs / noise).predict(pen=4)]
    levels = [median(values[start:end]) for start, end in pairwise(edges)]
    return [
        at for at, ends in zip(edges[1:-1], pairwise(levels), strict=True) if max(ends) / min(ends) > 1.05
    ]


def score(detect, name, count):
    """The shares of steps placed within one night, and of flat series with a change; and seconds a series."""
    rng = random.Random(name)
    placed = false = 0
    began = time.process_time()
    for _ in range(count):
        at = rng.randrange(10, NIGHTS - 9)
        placed += any(abs(found - at) <= 1 for found in detect(series(rng, NOISES[name], at)))
        false += bool(detect(series(rng, NOISES[name])))
    return placed / count, false / count, (time.process_time() - began) / count / 2


def main(count="1000", *names):
    detectors = {"ours": ours} | {
        f.__name__: f for f in (otava, ruptures) if importlib.util.find_spec(f.__name__)
    }
    print("| Detector | Noise | Step placed within one night | Flat series with a change | Time a series |")
    print("|---|---|---|---|---|")
    for name in names or detectors:
        detectors[name](series(random.Random(0), normal))  # imports are not timed
        for noise in NOISES:
            placed, false, took_s = score(detectors[name], noise, int(count))
            print(f"| {name} | {noise} | {placed:.1%} | {false:.1%} | {took_s * 1000:.2g} ms |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
