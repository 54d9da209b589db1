import pytest

from stallscope.diagnosis.growth import memory_growth
from stallscope.model.run import Point

TIMES = (0.1, 0.4, 0.8, 1.6, 2.6, 3.6, 4.6, 4.61)


@pytest.mark.parametrize(
    ("megabytes", "grows"),
    [
        (lambda t: 50 * t, True),
        (lambda t: 500, False),
        (lambda t: 900 if t > 3 else 10, False),
        (lambda t: 100 + t, False),
    ],
)
def test_only_steady_growth_is_a_finding(megabytes, grows):
    assert bool(memory_growth([Point(t, 1, int(megabytes(t) * 2**20), 0) for t in TIMES])) == grows
