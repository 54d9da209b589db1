"""A probe that fails costs its own evidence and nothing else."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..model.verdict import Gap


def describe_failure(error: BaseException) -> str:
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"stallscope failed with {error!r} at {os.path.basename(place.filename)}:{place.lineno}"


@contextmanager
def as_gap(what: str, note: Callable[[Gap], object]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        note(Gap(what, describe_failure(error)))
