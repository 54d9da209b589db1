"""Every key of a recipe, once: this table checks recipes, fills them in, and is the JSON Schema."""

from collections.abc import Callable
from os.path import expanduser

from ..model.errors import RecipeError
from ..text.quantities import parse_bandwidth, parse_size
from ..text.units import parse_duration
from .params import SWITCHES, number, suggestion
from .shapes import Commands, Either, Json, Leaf, ListOf, MapOf, Raw, Record, Truth, Unfilled, Words
from .vetting import vetted


def _number(text: str) -> float:
    if (value := number(text.strip())) is None:
        raise RecipeError(f'"{text}" is not a number', hint="write it like 17, 0.5 or 1e6, with no unit")
    return value


def _positive(convert: Callable[[str], float]) -> Leaf:
    def positive(text: str) -> float:
        if (value := convert(text)) <= 0:
            raise RecipeError(f'"{text}" must be more than zero', hint="for no limit, leave the key out")
        return value

    return Leaf(positive, {"type": ["string", "number"]})


def _switch(text: str) -> bool:
    if text.lower() not in SWITCHES:
        raise RecipeError(f'"{text}" is not a switch', hint="write true or false")
    return SWITCHES[text.lower()]


def _one_of(*words: str) -> Leaf:
    def check(text: str) -> str:
        if text.lower() not in words:
            raise RecipeError(
                f'"{text}" is not {" or ".join(words)}', hint=suggestion(text, words, "choices")
            )
        return text.lower()

    return Leaf(check, {"enum": list(words)})


# To an editor, YAML's on and off may be true and false.
_CALLS = Leaf(_one_of("auto", "on", "off").convert, {"enum": ["auto", "on", "off", True, False]})


def _pattern(group: str | None = None) -> Leaf:
    def check(text: str) -> str:
        source = str(text).removesuffix("\n")  # which a YAML block adds
        if not source:
            raise RecipeError("an empty pattern would match every line", hint="leave the key out")
        compiled = vetted(source).compiled
        lone = compiled.groups == 1 and not compiled.groupindex
        if group and group not in compiled.groupindex and not (lone and group == "value"):
            raise RecipeError(
                f"the pattern '{source}' has no group named \"{group}\"",
                hint=f"put (?P<{group}>…) round the part to keep",
            )
        return source

    return Leaf(check, {"type": "string"})


def _json_path(text: str) -> str:
    from .figures.structured import json_path

    json_path(path := text.strip())
    return path


def _variable(text: str) -> str:
    return ":".join(map(expanduser, text.split(":")))


def _elsewhere(key: str) -> str | None:
    if key in _WATCH.keys:
        return f"it belongs under watch, as in watch: {{{key}: …}}"
    return None


_TEXT = Leaf()
_NAME = Leaf(templated=False)
_PATH = Leaf(expanduser)
_NUMBER = Leaf(_number, {"type": ["number", "string"]})
_SWITCH = Leaf(_switch, {"type": ["boolean", "string"]})
_DURATION = _positive(parse_duration)
_WORDS = Words()
_STEPS = Commands(_WORDS)
ENV = MapOf(Leaf(_variable), r"[^=\s\x00]+", "write NAME: value")
_WHEN = (Truth(), "a condition on the parameters; if it is false, this entry is left out")
_VALUES = MapOf(Raw())
_FAIL_ON = ListOf(
    Record(
        {
            "pattern": (_pattern(), "a pattern for a line that means failure"),
            "message": (_TEXT, "what that means, or what to do"),
            "when": _WHEN,
        },
        required=("pattern",),
        short="pattern",
    )
)

_PARAM = Record(
    {
        "default": (Raw(), 'its value unless -p gives another; "" for unset; leave it out to require one'),
        "min": (Leaf(_number, _NUMBER.schema, templated=False), "the least value, where searches start"),
        "max": (Leaf(_number, _NUMBER.schema, templated=False), "the greatest value"),
        "choices": (ListOf(_NAME), "the values, or a list's items, that are allowed, in order"),
        "candidates": (ListOf(_NAME), "items that reduce may add to a list"),
        "env": (MapOf(ENV), "for each choice, the environment variables that it sets"),
        "description": (_NAME, "what it is for"),
    },
    short="default",
)

_WATCH = Record(
    {
        "stall_after": (_DURATION, "the time without progress that makes a stall"),
        "hang_after": (_DURATION, "the time without progress or work that makes a stuck run hung"),
        "end_on": (_one_of("proven", "likely"), "whether it takes proof to call a stuck run hung"),
        "timeout": (_DURATION, "the wall-clock limit"),
        "grace": (Leaf(parse_duration, _DURATION.schema), "the time between TERM and KILL"),
        "max_rss": (_positive(parse_size), "the most resident memory that the whole tree may use"),
        "progress": (ListOf(_pattern()), "only output that matches is progress"),
        "ignore": (ListOf(_pattern()), "output that matches is not progress"),
    }
)

_PHASE = Record(
    {
        "name": (_TEXT, "its name, unless the pattern has a group called name"),
        "start": (_pattern(), "a pattern for the line that starts it"),
        "end": (_pattern("name"), "for phases that overlap, a pattern for the line that ends one"),
        "only": (Unfilled(_VALUES), "the parameters that run this phase alone"),
        "stall_after": (_DURATION, "in place of the run's, during this phase"),
        "hang_after": (_DURATION, "in place of the run's, during this phase"),
        "timeout": (_DURATION, "the wall-clock limit of this phase"),
        "when": _WHEN,
    },
    required=("start",),
)

_METRIC = Record(
    {
        "name": (_TEXT, "its name, unless the pattern has a group called name"),
        "pattern": (_pattern("value"), "a pattern with a group (?P<value>…)"),
        "json": (Leaf(_json_path), "in place of a pattern, a JSONPath such as jobs[*].read.iops"),
        "csv": (_TEXT, "in place of a pattern, the name of a column"),
        "unit": (_TEXT, "its unit; a value that is printed in another is converted"),
        "decimal": (_one_of("point", "comma"), "the decimal mark, where 1,900 or 12,5 leaves a doubt"),
        "suffix": (_one_of("decimal", "binary"), "whether the k of 11.5k is 1000 or 1024"),
        "better": (_one_of("higher", "lower"), "which way is better, if the unit does not say"),
        "optional": (_SWITCH, "true if a run may pass without it"),
        "phase": (_TEXT, "look for it only in this phase"),
        "file": (_PATH, "look in this file after the run, and not in the output"),
        "when": _WHEN,
    },
)

_CHECK = Record(
    {
        "metric": (_TEXT, "the name of a metric"),
        "phase": (_TEXT, "check only its values in this phase"),
        "min": (_NUMBER, "the least value that passes"),
        "max": (_NUMBER, "the greatest value that passes"),
        "when": _WHEN,
    },
    required=("metric",),
)

_AUDIT = Record(
    {
        "metric": (_TEXT, "the name of a metric that claims a duration"),
        "elapsed": (_SWITCH, "false if it is a sum over threads or an estimate, which no clock bounds"),
        "count": (_positive(_number), "how many times the timed work is done, one after another"),
        "phase": (_TEXT, "the phase that the timed work should fill"),
        "covers": (_positive(_number), "the least share of that phase that it should fill (0.5)"),
        "like": (_TEXT, "a metric that times comparable work"),
        "within": (_positive(_number), "the factor by which the two may differ (10)"),
        "slower_by": (_positive(_number), "the factor by which this one may be slower, if that is another"),
        "bytes": (Leaf(parse_size), "the data that the timed work must move"),
        "bandwidth": (_positive(parse_bandwidth), "the most that the memory can move, such as 900 GB/s"),
        "cache": (Leaf(parse_size), "the size of the device's largest cache"),
        "when": _WHEN,
    },
    required=("metric",),
)

_TESTS = Record(
    {
        "framework": (_one_of("gtest", "ctest"), "the test framework, if it is one of these"),
        "param": (_NAME, "the list parameter that selects tests"),
        "list": (_WORDS, "a command that lists the tests"),
        "listed": (_pattern("name"), "a pattern for a test in that list"),
        "started": (_pattern("name"), "a pattern for the line that starts a test"),
        "ended": (_pattern("name"), "for tests that overlap, a pattern for the line that ends one"),
        "failed": (_pattern("name"), "a pattern for the line that reports a failed test"),
    }
)

_ANSWER = Record(
    {"prompt": (_pattern(), "a pattern for the prompt"), "send": (_TEXT, "the line to type"), "when": _WHEN},
    required=("prompt", "send"),
)

_CHECKER = Record(
    {"command": (_WORDS, "the checker and its options"), "fail_on": (_FAIL_ON, "patterns for its reports")},
    required=("command",),
    short="command",
)

_CATCH_CRASH = Record({"args": (_WORDS, "further arguments"), "env": (ENV, "further variables")})

_MATRIX = Record(
    {
        "vary": (MapOf(ListOf(Raw())), "the values of each parameter"),
        "exclude": (ListOf(Either(_VALUES, Truth())), "combinations, or conditions, to leave out"),
    }
)

RECIPE = Record(
    {
        "command": (_WORDS, "the program and its arguments, as in [./bench, -n, 10]"),
        "name": (_NAME, "its name in results; by default, the file's"),
        "description": (_NAME, "one line on what it runs"),
        "extends": (_NAME, "a built-in recipe or a file, whose keys this one overrides"),
        "verified": (_one_of("program", "documentation"), "what its patterns were checked against"),
        "args": (_WORDS, "arguments to add after the command's"),
        "wrapper": (_WORDS, "a command to put in front, such as mpirun or numactl"),
        "cwd": (_PATH, "the folder to run in, from the recipe's own"),
        "run_beside": (
            _TEXT,
            "a file that it needs in its working folder, and that may lie beside the program",
        ),
        "env": (ENV, "environment variables to add"),
        "params": (
            Unfilled(MapOf(_PARAM, r"[^\W\d]\w*", "use letters, digits and underscores")),
            "values that -p can set and templates can use",
        ),
        "scale": (_NAME, "the parameter that counts the work, which triage varies and bisects"),
        "other_counts": (
            Unfilled(MapOf(Leaf(_number, {"type": "integer"}, templated=False))),
            "parameters that add to the scale's work, each with the program's own default",
        ),
        "device": (_NAME, "the parameter that picks the device"),
        "watch": (_WATCH, "limits, and what counts as progress"),
        "phases": (ListOf(_PHASE), "the stages of a run"),
        "metrics": (ListOf(_METRIC), "the numbers to keep"),
        "checks": (ListOf(_CHECK), "bounds on metrics"),
        "fail_on": (_FAIL_ON, "patterns for output that fails the run, whatever its exit status"),
        "audit": (ListOf(_AUDIT), "what claimed durations are held against"),
        "pty": (_SWITCH, "false to give the program pipes in place of terminals"),
        "calls": (_CALLS, "whether to record OpenCL, Level Zero and CUDA calls"),
        "answers": (ListOf(_ANSWER), "what to type at prompts"),
        "setup": (_STEPS, "commands to run first"),
        "warmup": (_STEPS, "commands to run after those, to fill caches"),
        "cleanup": (_STEPS, "commands to run last, whatever happened"),
        "before_kill": (_STEPS, "commands to run at the verdict, while the program is still there"),
        "collect": (_STEPS, "commands whose output describes the machine"),
        "debug_env": (ENV, "variables for triage's verbose rerun"),
        "checker": (_CHECKER, "a wrapper for triage's checked rerun, such as oclgrind"),
        "catch_crash": (
            _CATCH_CRASH,
            "what turns a failure into a crash, for triage's rerun that takes a stack",
        ),
        "tests": (_TESTS, "how to list and select tests, for order"),
        "matrix": (Unfilled(_MATRIX), "what sweep varies"),
    },
    required=("command",),
    elsewhere=_elsewhere,
)


def json_schema() -> Json:
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "stallscope recipe"}
    return header | RECIPE.json() | {"anyOf": [{"required": ["command"]}, {"required": ["extends"]}]}
