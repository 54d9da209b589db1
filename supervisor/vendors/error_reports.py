"""How languages, test frameworks and sanitizers report the error that ends a program."""

from typing import NamedTuple


class ErrorReport(NamedTuple):
    """Its groups are `kind`, `place`, `said` (the message) and `fixed` (what tells it from its like)."""

    pattern: str
    kind: str = ""  # where there is no such group
    aborts: bool = False  # it may end in a signal, and not only in an exit status
    of_tests: bool = False  # the run went on after it, so the first counts and not the last


ERROR_REPORTS = (
    # C++: libstdc++, then libc++.
    ErrorReport(
        r"terminate called after throwing an instance of '(?P<kind>.{1,200})'"
        r"(?:\n  what\(\):  (?P<said>(?P<fixed>.*)(?:\n(?!Aborted|\[).+){0,3}))?",
        aborts=True,
    ),
    ErrorReport(
        r"terminating (?:with|due to) uncaught exception of type (?P<kind>[\w:<>]+?)"
        r"(?:: (?P<said>(?P<fixed>.*)))?$",
        aborts=True,
    ),
    ErrorReport(
        r"^\S+: \S+:\d+: (?P<place>.{1,500}?): Assertion `(?P<said>(?P<fixed>.*))' failed\.",
        "assertion",
        aborts=True,
    ),
    ErrorReport(
        r"^SUMMARY: \w+Sanitizer: (?P<kind>[a-zA-Z][\w-]+(?: race)?) .{0,500}? in (?P<place>.+)", aborts=True
    ),
    # Rust
    ErrorReport(
        r"^thread '.{0,200}?'(?: \(\d+\))? panicked at (?:\S*/)?(?P<place>[^\s/:]+):\d+:\d+:\n"
        r"(?P<said>(?P<fixed>.*))",
        "panic",
        aborts=True,
    ),
    ErrorReport(
        r"^thread '.{0,200}?' panicked at '(?P<said>(?P<fixed>.{0,500}))', (?:\S*/)?(?P<place>[^\s/:]+):\d+",
        "panic",
        aborts=True,
    ),
    # Go
    ErrorReport(
        r"^(?P<kind>panic|fatal error): (?P<said>(?P<fixed>.*))\n(?:.*\n){0,4}?goroutine \d+ .*:\n"
        r"(?:(?:panic|runtime\.|sync\.|testing\.|internal/).*\n\t.*\n){0,20}(?P<place>\S+)\(.*\)$"
    ),
    # Java
    ErrorReport(
        r'^Exception in thread ".{0,200}?" (?P<kind>[\w.$]+)(?:: (?P<said>.*))?\n'
        r"(?:\tat (?:java|jdk|sun)\..*\n){0,50}(?:\tat (?P<place>[\w.$<>/]+)\()?"
    ),
    # Node
    ErrorReport(
        r"^(?P<kind>\w*Error)(?: \[\w+\])?: (?P<said>(?P<fixed>.*))\n(?:    at .*\bnode:.*\n){0,20}"
        r"    at (?:async )?(?:(?P<place>[^\s/]+) \(|/|file:)"
    ),
    # GoogleTest, also behind ctest's "7: "
    ErrorReport(
        r'(?:C\+\+ exception with description "(?P<said>(?s:.{0,1000}?))" thrown in .*\n(?:\d+: )?)?'
        r"\[  FAILED  \] (?P<place>[^\s,]+\.[^\s,]+).* \(\d+ ms\)$",
        "a failed test",
        of_tests=True,
    ),
    # pytest
    ErrorReport(r"^(?:FAILED|ERROR) (?P<place>\S+::\S+)(?: - (?P<said>.*))?", "a failed test", of_tests=True),
    # ctest
    ErrorReport(
        r"^ *\d+/\d+ Test +#\d+: (?P<place>\S+) .{0,200}?\*\*\*(?P<fixed>Failed|Timeout|Exception)",
        "a failed test",
        of_tests=True,
    ),
)

# Python exceptions that only pass on a child's failure.
MESSENGERS = ("CalledProcessError", "ChildFailedError", "ProcessExitedException")

# Few and wide on purpose: one fault can be worded in many ways as a size or a flag changes.
NO_MEMORY = "no memory"
ERROR_KINDS = {
    "bad usage": (r"^usage: |\b(unknown|unrecogni[sz]ed|invalid|illegal) (option|flag)\b"),
    "a missing file": (
        r"no such file or directory|(file|command) not found|error while loading shared libraries"
    ),
    "a failed build": r"build_program_failure|(build|compilation) failed|failed to (build|compile)",
    NO_MEMORY: (
        r"out.of.(host.|device.)?memory|bad_alloc|memoryerror|alloc(ation)?.fail"
        r"|(cannot|can't|could not|failed to|unable to) allocate"
    ),
    "wrong results": (
        r"\b(results?|checksum|output|values?) mismatch|mismatch at"
        r"|(wrong|incorrect) (result|answer|checksum)|(verification|validation) failed"
    ),
}
