from stallscope.experiments.sweep.strategy import Finished, schedule, summarise
from stallscope.model.sweeps import Cell, SweepResult, SweepTrial


def summary(outcomes, repeat=1):
    """`outcomes` are in the order run."""
    cells = len(outcomes) // repeat
    blank = SweepResult(
        axes={"n": tuple(range(cells))},
        cells=tuple(Cell(params={"n": n}) for n in range(cells)),
        repeat=repeat,
        planned=len(outcomes),
    )
    finished = [
        Finished(
            slot,
            SweepTrial(
                params={"n": slot.cell},
                outcome=outcome,
                folder=f"t{number}",
                cell=slot.cell,
                scheduler="PREEMPTED" if outcome == "interrupted" else None,
            ),
        )
        for number, (slot, outcome) in enumerate(zip(schedule(cells, repeat, 0), outcomes, strict=True))
    ]
    return summarise(blank, reversed(finished))


def test_a_job_that_the_scheduler_took_is_in_no_rule():
    result = summary(["passed", "hung", "passed", "interrupted"], repeat=2)
    assert (
        result.summary
        == "So far it hangs exactly when n=1. Of 4 trials: 1 hung, 2 passed, 1 lost to the scheduler."
    )
    assert not result.complete
