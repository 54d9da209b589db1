"""The Jinja environment of the HTML pages."""

import contextlib
import shlex
from functools import cache
from importlib import import_module
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket
from markupsafe import Markup

from ...text import units
from ...text.calls import brief_time
from ...text.terminal import visible
from ...vendors.runtimes import runtime_of
from .. import machine, output, words
from ..charts import stacks, timeline
from ..headline import report_command, title_and_rest, tone
from ..kinds import runs

FOLDER = Path(import_module("...templates", __package__).__path__[0])


class _Cache(jinja2.FileSystemBytecodeCache):
    """Compiled templates, in the user's private temporary folder. Without it a report is only slower."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(Exception):  # A damaged pickle can raise anything.
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError):
            super().dump_bytecode(bucket)


def _finalize(value: object) -> object:
    return visible(value) if type(value) is str else value


def _prose(text: str) -> Markup:
    """One of our sentences, with what it has in backticks set as code."""
    parts = visible(words.clip(text, 2000)).split("`")
    if len(parts) % 2 == 0:
        parts[-2:] = ["`".join(parts[-2:])]
    return Markup().join(Markup("<code>{}</code>").format(p) if i % 2 else p for i, p in enumerate(parts))


@cache
def environment() -> jinja2.Environment:
    try:
        bytecode = _Cache(pattern="stallscope-%s.cache")
    except (OSError, RuntimeError):
        bytecode = None
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        bytecode_cache=bytecode,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    jinja.globals.update(
        calls_chart=lambda: import_module("..charts.calls", __package__),  # Most runs make no calls.
        machine=machine,
        output=output,
        runs=runs,
        stacks=stacks,
        timeline=timeline,
        counted=units.counted,
        metric_name=words.metric_name,
        outcomes=words.outcomes,
        report_command=report_command,
        runtime_of=runtime_of,
        title_and_rest=title_and_rest,
    )
    jinja.filters.update(
        brief_time=brief_time,
        bytes=units.format_bytes,
        clip=words.clip,
        clock=words.clock,
        command=shlex.join,
        duration=units.format_duration,
        frame_name=words.frame_name,
        frame_place=words.frame_place,
        link=words.link,
        number=words.number,
        percent=words.percent,
        prose=_prose,
        ratio=words.ratio,
        ranges=words.ranges,
        setting=words.setting,
        settings=words.settings,
        tone=tone,
        when=words.when,
    )
    return jinja
