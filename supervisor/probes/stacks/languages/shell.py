"""A shell script's current command, as the script spells it: its expanded words could hold secrets."""

import os
import re
from itertools import pairwise

from ....linux import procfs
from ....model.evidence import Process
from ....text.secrets.known import KNOWN
from .subject import Answer, Subject, source_frame

_BASH = ("the_printed_command_except_trap", "line_number", "this_shell_function")
_MOST_BYTES, _MOST_SHOWN = 1 << 20, 80
_TAKE_A_VALUE = re.compile(r"[-+][a-zA-Z]*[oO]|--rcfile|--init-file")


def stacks(subject: Subject) -> Answer:
    file, text = _script(subject)
    lines = text.split("\n")
    bash = subject.symbols(subject.runtime, _BASH)
    if bash.keys() >= set(_BASH) and (command := subject.text(subject.number(bash[_BASH[0]]))):
        # Bash does not say in which file the line is, and it may have read another.
        said = subject.number(bash["line_number"], 4)
        name = command.split()[0]
        line = said if name in "".join(lines[max(said - 1, 0) : said]) else _line_of([name], lines)
        frames = [source_frame(_shown(command), file, line)]
        if function := subject.number(bash["this_shell_function"]):
            frames.append(source_frame(subject.text(subject.number(function)), file, None))
        return [subject.stack("shell", frames)]
    # Other shells keep their place to themselves, so it is told from the youngest child.
    wait = subject.process.threads[0].wait
    awaits_jobs = wait and wait.kind == "signal"
    for child in sorted(subject.children, key=lambda child: -child.pid):
        words = _words_of(child, subject.process)
        if (line := _line_of(words, lines)) and (awaits_jobs or not re.search(r"[^&]&\s*$", lines[line - 1])):
            return [subject.stack("shell", [source_frame(_shown(lines[line - 1]), file, line)])]
    return (
        [subject.stack("shell", [source_frame(_shown(os.path.basename(file)), file, None)])] if text else []
    )


def _script(subject: Subject) -> tuple[str, str]:
    """Its name and its text, as far as they can be had."""
    words = procfs.command_line(subject.process.pid)
    operands = (
        word
        for before, word in pairwise(words)
        if not word.startswith(("-", "+")) and not _TAKE_A_VALUE.fullmatch(before)
    )
    script = next(operands, "")
    if script and any(
        re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", word) for word in words[: words.index(script, 1)]
    ):
        return "-c", script
    # The shell keeps its script open, wherever it has gone since. A subshell does not.
    folder = f"/proc/{subject.memory.tid}"
    name = "/" + os.path.basename(script)
    paths = [
        f"{folder}/fd/{fd}" for fd, to in procfs.descriptors(subject.memory.tid).items() if to.endswith(name)
    ]
    for path in (*paths, f"{folder}/{'root' if script.startswith('/') else 'cwd'}/{script}"):
        if os.path.isfile(path) and os.access(path, os.R_OK):  # Never a pipe, whose text we would take away.
            with open(path, errors="replace") as file:
                return script, file.read(_MOST_BYTES)
    return script, ""


def _words_of(child: Process, shell: Process) -> list[str]:
    """Nothing for a subshell. A script's interpreter is not what its caller wrote."""
    words = procfs.command_line(child.pid)
    if words == procfs.command_line(shell.pid):
        return []
    named = [at for at, word in enumerate(words[:3]) if os.path.basename(word)[:15] == child.name]
    return words[named[0] if named else 0 :]


def _line_of(words: list[str], lines: list[str]) -> int | None:
    """The one line that has the command's name and most of its other words. None if several do."""
    if not words:
        return None
    wanted = {os.path.basename(word) for word in words}
    scores = {}
    for number, line in enumerate(lines, 1):
        has = set(re.split(r"""[\s;&|()<>`'"/]+""", re.sub(r"(^|\s)#.*", "", line)))
        if os.path.basename(words[0]) in has:
            scores[number] = len(has & wanted)
    best = [number for number, score in scores.items() if score == max(scores.values())]
    return best[0] if len(best) == 1 else None


def _shown(command: str) -> str:
    KNOWN.learn_command([command])
    text = " ".join(KNOWN.hide(command).split())
    return f"`{text if len(text) <= _MOST_SHOWN else text[: _MOST_SHOWN - 1] + '…'}`"
