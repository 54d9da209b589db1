"""What the words around a figure say of it: its unit, which way is better, and whether it is a result."""

import re
from dataclasses import dataclass, field

from ...model.plan import MetricRule
from ...model.run import Better
from ...text.quantities import direction, seconds_per

VALUE = r"(?P<value>[\d.]+)"  # the reader widens this to the whole number

# How surely a figure is a result, best first: a time or rate, a column, a time in a sentence, any other.
SPEED, COLUMN, MENTION, OTHER = range(4)

# Settings, clocks and the lesser statistics: figures that a gate should not rest on.
_ASIDE = re.compile(
    r"\b(?:min|max|minimum|maximum|std|stdev|stddev|dev|deviation|variance|samples|range|cv|rms|agg|act|load"
    r"|user|usr|sys|system|eta|remaining|limit|timeout|target|interval|default\w*|version|resolution|options?"
    r"|frequency|clock|timestamp|date|started|stopped|pid|seed|uptime|warning"
    r"|(?:learning|error|sampl\w+) rate)\b|^\W*sum\W*$"
)
_HIGHER = re.compile(r"\b(?:rate|speed|throughput|bandwidth|bw|score|perf|performance|speedup)\W*$")
_LOWER = re.compile(r"\b(?:time|runtime|[sc]?lat|latency|elapsed|duration|took)\W*$")
_LOG_PREFIX = re.compile(r"(?:[^\s\d]+: +)*\[[^\]]*\d[^\]]*\]:? ")
_PER_TIME = re.compile(r"(\w+)(?: per |/)(s|sec|second|min|minute|ms)\b")


@dataclass
class SeenMetric:
    rule: MetricRule
    line: str  # an example
    values: list[float] = field(default_factory=list)
    rank: int = SPEED
    doubtful: bool = False  # the output has figures of a better rank
    count: int = 1  # how often it was seen


def prefix_end(line: str) -> int:
    """Past what a logger puts before each line, such as "stress-ng: metrc: [123] "."""
    match = _LOG_PREFIX.match(line)
    return match.end() if match else 0


def words_of(label: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", label)
    return " ".join(re.sub(r"[_.-]", " ", spaced).split())


def is_aside(label: str) -> bool:
    return bool(_ASIDE.search(words_of(label).lower()))


def unit_in(label: str) -> str | None:
    """The unit that a label or a header gives: "Latency (ms)", "reads/s", "events per second", "lat_ns"."""
    words = words_of(label)
    if (rate := _PER_TIME.search(words)) and direction(unit := f"{rate[1]}/{rate[2]}"):
        return unit if "/" in rate[0] or rate[2].startswith("m") else f"{rate[1]}/s"
    if re.fullmatch(r"(?i)(?:bw|bandwidth) bytes", words):
        return "B/s"
    bracketed = re.findall(r"[(\[]\s*([^\s()\[\]]+)\s*[)\]]", label)
    bare = [
        word
        for word in re.findall(r"[^\W\d_]+(?:/[^\W\d_]+)?", words)
        if word.lower() not in ("min", "h") and word != "ops"
    ]
    # "s" and "us" alone are also English.
    bare = [word for word in bare if not seconds_per(word) or (word == bare[-1] and len(bare) > 1)]
    return next((word for word in (*bracketed, *bare) if direction(word)), None)


def better_for(label: str, unit: str | None) -> Better | None:
    words = re.sub(r"\b(?:avg|mean|average|median)\b|\(.*\)", "", words_of(label).lower())
    if unit:
        return direction(unit)
    return "higher" if _HIGHER.search(words) else "lower" if _LOWER.search(words) else None


def title(text: str) -> str:
    """A label as a name, without a unit in brackets."""
    text = re.sub(
        r"\s*[(\[]\s*([^\s()\[\]]+)\s*[)\]]", lambda found: "" if direction(found[1]) else found[0], text
    )
    return " ".join(re.sub(r"[{}]", "", text).strip(" \t-=*#>.:[(,").split())[:60]


def literal(text: str) -> str:
    """A pattern for this text, however it is padded."""
    # A brace is spelled out, since two of them would begin a template.
    escaped = re.sub(r"[\\.^$*+?()\[\]|}]", r"\\\g<0>", text).replace("{", r"\x7b")
    return re.sub(r"\s{2,}|[^\S ]", r"\\s+", re.sub(r"(?:\\\.){3,}", r"\\.+", escaped))


def shape(text: str) -> str:
    """A pattern for this text with any other numbers in it: a process's id, a count, a time of day."""
    pieces = re.split(r"(\s*(?<![^\W\d_])(?<!\d)\d+(?:[.,]\d+)*)", text)
    return "".join(r"\s*[\d.,]+" if at % 2 else literal(piece) for at, piece in enumerate(pieces))
