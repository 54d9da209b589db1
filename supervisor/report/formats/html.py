"""Renders any result as one HTML file that needs nothing else."""

import binascii
import hashlib
import os

from markupsafe import Markup

from ...model.base import Result
from ...model.kinds import KINDS
from ..kinds import view_of
from .templating import FOLDER, environment


def render(result: Result) -> str:
    view = view_of(result)
    script = (FOLDER / "report.js").read_text(encoding="utf-8")
    head = view.headline(result)
    template = environment().get_template(KINDS[result.kind].template)
    return template.render(
        result=result,
        view=view,
        head=head,
        home=_home(result.folder, head.links_within or result.folder),
        contents=[],
        style=Markup((FOLDER / "report.css").read_text(encoding="utf-8")),
        script=Markup(script),
        # The page's policy lets this one script run, and nothing load.
        script_hash=binascii.b2a_base64(hashlib.sha256(script.encode()).digest(), newline=False).decode(),
    )


def _home(folder: str, within: str) -> str:
    """How the page's address ends while its links can work. The whole tree may be moved, or served."""
    return f"/{os.path.relpath(folder, os.path.dirname(within))}/" if folder else ""
