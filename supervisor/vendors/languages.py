"""For each language, whose code a frame is, and what its function is called in a sentence."""

from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache

from ..model.base import Frozen
from ..model.stacks import Frame
from .matching import match, search
from .runtimes import kernel_name, runtime_of


class Owner(IntEnum):
    """The lower, the more a frame tells the user."""

    USER = 0
    PACKAGE = 1  # installed from elsewhere, which may be the program itself
    PLATFORM = 2  # the interpreter and the standard library


class Language(Frozen, frozen=True):
    title: str
    owner: Callable[[Frame], Owner]
    name: Callable[[str], str] = str
    task: str = ""  # what it calls a line of work that has no thread of its own


def _by(field: str, platform: str, package: str = "(?!)") -> Callable[[Frame], Owner]:
    def owner(frame: Frame) -> Owner:
        text = getattr(frame, field) or ""
        if search(package, text):
            return Owner.PACKAGE
        return Owner.PLATFORM if search(platform, text) else Owner.USER

    return owner


# The standard library's import paths are those with no dot, but so are many modules' own.
_GO_STANDARD = (
    "runtime internal syscall sync vendor time os io net bufio bytes strings strconv context reflect fmt"
    " log sort slices maps math testing crypto encoding compress database hash regexp container"
)
_GO_STATEMENTS = {
    "runtime.chansend": "a channel send",
    "runtime.chanrecv": "a channel receive",
    "runtime.selectgo": "select",
    "runtime.block": "select",
}
_GCC_COPIES = ("part", "isra", "constprop", "cold", "lto_priv")  # it names a copy of `log` as `log.part.0`
_PLATFORM_OBJECT = (
    r"\[|lib(m|dl|rt|gcc_s|ffi|stdc\+\+|c\+\+(abi)?|[atl]san|jvm|java|jli|nio|net|node|uv)[.-]|libstd-\w+\.so"
    r"|(lib)?python[\d.]*[dmt]?($|\.so)|(java|node|nodejs|sh|dash|bash|zsh|busybox)$"
)
_PLATFORM_FUNCTION = (
    r"(\w+ )?[<&]*(std|core|alloc|__gnu_cxx)::|<[^:]+ as (std|core|alloc)::|__(?!.*_MOD_)|_start$|_IO_|_dl_"
    r"|pthread_|start_thread$|clone3?$|rust_(panic|begin_unwind)"
)
_PACKAGE_OBJECT = r"^(/usr)?/lib(32|64)?/.*\.so|/(site|dist)-packages/|/lib-dynload/"
_PACKAGE_FUNCTION = (
    r"(\w+ )?<?(boost|tbb|Eigen|Kokkos|absl|thrust|cub|cudart|tokio|rayon\w*|crossbeam\w*|parking_lot\w*)::"
    r"|libcudart_static_|cuda[A-Z]\w+$"  # nvcc links its runtime in
)


def _in_go_standard(function: str) -> bool:
    package, _, rest = function.replace("/", ".").partition(".")
    return bool(rest) and package in _GO_STANDARD.split() and not rest.startswith(_GCC_COPIES)


@lru_cache(maxsize=4096)
def _native_owner(frame: Frame) -> Owner:
    function = frame.function or ""
    if kernel_name([frame]):
        return Owner.USER
    if runtime_of(frame):
        return Owner.PACKAGE
    if (
        frame.in_c_runtime
        or match(_PLATFORM_OBJECT, frame.library)
        or match(_PLATFORM_FUNCTION, function)
        or _in_go_standard(function)
    ):
        return Owner.PLATFORM
    installed = search(_PACKAGE_OBJECT, frame.module) or match(_PACKAGE_FUNCTION, function)
    return Owner.PACKAGE if installed else Owner.USER


def _native_name(function: str) -> str:
    """Without its parameters, and without the prefixes of glibc's and MPI's inner aliases."""
    name = function.replace("(anonymous namespace)::", "")
    if "::" in name or "." not in name.partition("(")[0]:  # Go has `main.(*Server).Run`
        name = name.partition("(")[0] or name
        name += "()" * (name.rpartition("::")[2] == "operator")
    prefix = match(r"(_*GI_)?_+(libc_|new_)?(?=[a-z])|P(?=MPI_)", name)
    return name[prefix.end() :] if prefix else name


def _go_owner(frame: Frame) -> Owner:
    if _in_go_standard(frame.function or ""):
        return Owner.PLATFORM
    return Owner.PACKAGE if search(r"/pkg/mod/|/vendor/|@v\d", frame.module) else Owner.USER


LANGUAGES = {
    "native": Language("native", _native_owner, _native_name),
    "python": Language(
        "Python",
        _by("module", r"/lib(64)?/python\d[\d.]*t?/|^<frozen ", r"/(site|dist)-packages/|/bin/[^/.]+$"),
        task="task",
    ),
    "java": Language(
        "Java",
        _by(
            "function",
            r"^(javax?|jdk|sun|com\.sun|scala|kotlinx?)\.|\$\$Lambda",
            r"^org\.(junit|openjdk|apache)\.",
        ),
        lambda function: ".".join(function.split(".")[-2:]),
    ),
    "go": Language(
        "Go",
        _go_owner,
        lambda function: _GO_STATEMENTS.get(function.rstrip("12")) or function.rpartition("/")[2],
        "goroutine",
    ),
    "javascript": Language("JavaScript", _by("module", r"^node:|^$", r"/node_modules/")),
    "shell": Language("shell", lambda _: Owner.USER),
}


_BY_SUFFIX = {"java": "java", "kt": "java", "scala": "java", "go": "go", "s": "go"}


def language_of(frame: Frame) -> str:
    """For a frame apart from its stack. Outside native code, the module is the source file."""
    if frame.module and frame.module != frame.file:
        return "native"
    if search(r"^node:|^$|\.[cm]?[jt]s$", frame.module):
        return "javascript"
    return _BY_SUFFIX.get(frame.module.rpartition(".")[2], "python")


def language(name: str) -> Language:
    """A later version may have stored one that has no row here."""
    return LANGUAGES.get(name) or Language(name, lambda _: Owner.USER)
