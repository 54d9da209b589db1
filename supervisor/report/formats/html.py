"""Renders any result as one HTML file that needs nothing else."""

import binascii
import hashlib

from markupsafe import Markup

from ...model.base import Result
from ...model.kinds import KINDS
from ..kinds import view_of
from .templating import FOLDER, environment


def render(result: Result) -> str:
    view = view_of(result)
    script = (FOLDER / "report.js").read_text(encoding="utf-8")
    template = environment().get_template(KINDS[result.kind].template)
    return template.render(
        result=result,
        view=view,
        head=view.headline(result),
        contents=[],
        style=Markup((FOLDER / "report.css").read_text(encoding="utf-8")),
        script=Markup(script),
        # The page's policy lets this one script run, and nothing load.
        script_hash=binascii.b2a_base64(hashlib.sha256(script.encode()).digest(), newline=False).decode(),
    )
