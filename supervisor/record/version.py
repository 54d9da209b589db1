"""Refuses what a later release has stored."""

from pathlib import Path

from ..model.base import FORMAT
from ..model.errors import RecordError


def check_format(found: int, path: Path) -> None:
    if found > FORMAT:
        raise RecordError(
            f"{path} is in format {found}, and this stallscope reads up to format {FORMAT}",
            hint="upgrade stallscope",
        )
