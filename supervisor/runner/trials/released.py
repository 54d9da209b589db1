"""Plans as release 0.1 saw them. A folder that it began is known by a digest of these."""

import msgspec

from ...model.limits import Limits
from ...model.plan import Plan

_FIELDS: dict[type, str] = {
    Limits: "stall_after_s hang_after_s timeout_s grace_s max_rss_bytes expected_s",
    Plan: "name argv cwd env params limits progress ignore phases metrics checks answers setup warmup "
    "cleanup before_kill collect wrapper_length fail_on audits tests debug_env checker checker_fail_on "
    "crash_args crash_env",
}
_THEN = {kind: msgspec.defstruct(kind.__name__, fields.split()) for kind, fields in _FIELDS.items()}


def as_released(value: object) -> object:
    then = _THEN.get(type(value))
    return then(*(as_released(getattr(value, name)) for name in then.__struct_fields__)) if then else value
