"""Puts a fault's signature into a result, be it new or stored without one."""

from typing import TypeVar

from msgspec.structs import replace

from ...model.base import Result
from ...model.run import RunResult
from ...model.verdict import Finding
from .signature import printed_error, signature

R = TypeVar("R", bound=Result)
_NEWER = ("key", "error", "message", "place", "api", "call", "callers")


def with_printed_error(run: RunResult) -> RunResult:
    """With the exception, assertion or panic in its headline."""
    error = printed_error(run)
    if error is None or (run.failures and not error.said):
        return run
    text = f"It reported {error.phrase.rstrip('.:')}."
    return replace(run, summary=f"{run.summary} {text}", findings=(*run.findings, Finding("error", text)))


def signed(result: R) -> R:
    """What was stored stays as it is."""
    if isinstance(result, RunResult):
        return result if result.signature else replace(result, signature=signature(result))
    example, fault = getattr(result, "example", None), getattr(result, "signature", None)
    if not isinstance(example, RunResult) or example.signature:
        return result
    example = signed(example)
    if fault and not fault.key and example.signature and fault.outcome != "condition":
        fault = replace(fault, **{name: getattr(example.signature, name) for name in _NEWER})
    return replace(result, example=example, signature=fault)
