"""Jinja2 for a recipe's values, cut down until no template can escape, fill memory or run for long.

Jinja's sandbox stops escapes but not `9 ** 9 ** 9`. So only the syntax, filters and methods listed here
exist, and each step that can make a value grow is measured before it is taken.
"""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any, NamedTuple

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta, nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ..model.base import as_text
from ..model.errors import RecipeError
from .params import suggestion

MAX_SOURCE = 8192
MAX_TERMS = 500
MAX_VALUE = 100_000  # characters; Linux allows one argument little more
TIME_LIMIT_S = 1.0
_BIT_COST = 100  # long arithmetic is slow long before it is large

_FILTERS = (
    "abs capitalize count d default first float format int join last length list lower map max min "
    "regex_escape reject replace reverse round select sort string sum title trim unique upper"
)
_METHODS = "endswith get join lower lstrip replace rstrip split startswith strip upper"
_STATEMENTS = (nodes.Output, nodes.If, nodes.For)
_WHOLE = re.compile(r"\{\{((?:(?!\}\}).)*)\}\}", re.DOTALL)
_deadline: ContextVar[float] = ContextVar("deadline")


def _size(value: object) -> int:
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        _allow(len(value))
        return sum(1 + _size(item) for item in value)
    if isinstance(value, int) and value.bit_length() > 64:
        return value.bit_length() * _BIT_COST
    return len(value) if isinstance(value, str | range) else 1


def _allow(size: float) -> None:
    if size > MAX_VALUE:
        raise SecurityError(f"it makes too large a value (the limit is {MAX_VALUE:,} characters)")
    if time.thread_time() > _deadline.get():
        raise SecurityError(f"it takes too long (the limit is {TIME_LIMIT_S:g} s)")


def _growth(operation: str, operands: list[Any]) -> float:
    """No less than the size of the result, for the operations that can multiply a size."""
    texts = [len(operand) for operand in operands if isinstance(operand, str)]
    if operation == "join":
        counts = [len(operand) for operand in operands if isinstance(operand, list | tuple | range | dict)]
        return max(counts or texts, default=0) * min(texts, default=0)
    if operation == "replace":
        text, old, new = (str(operand) for operand in operands[:3])
        return text.count(old) * len(new)
    if operation in ("%", "format") and isinstance(operands[0], str):
        fields = " ".join(re.findall(r"%(?:\(.*?\))?([-+ #\d.*]*)", operands[0]))
        widths = sum(map(float, re.findall(r"\d+", fields)))
        return float("inf") if "*" in fields else widths + operands[0].count("%") * _size(operands[1:])
    numbers = [abs(operand) for operand in operands if isinstance(operand, int)]
    if operation == "**" and len(numbers) == 2:
        return numbers[0].bit_length() * numbers[1] * _BIT_COST
    if operation == "*" and len(numbers) == 1:
        return numbers[0] * sum(_size(each) for each in operands if isinstance(each, str | list | tuple))
    return _BIT_COST * sum(numbers[1:]) if operation == "round" else 0


def _measured(operation: str, operands: Iterable[object], compute: Callable[[], Any]) -> Any:
    given = [each for each in operands if not isinstance(each, Context | nodes.EvalContext)]
    _allow(max(map(_size, given), default=0))
    _allow(_growth(operation, given))
    result = compute()
    if isinstance(result, Iterator):
        result = list(result)
    _allow(_size(result))
    return result


def _measured_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def measured(*args: Any, **kwargs: Any) -> Any:
        return _measured(name, [*args, *kwargs.values()], lambda: function(*args, **kwargs))

    return measured


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["+", "*", "**", "%"])

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if isinstance(obj, str | dict):
            return attr in _METHODS.split()
        return attr in ("first", "last", "index", "index0") and not callable(value)

    def wrap_str_format(self, value: Any) -> None:
        """Leaves str.format to is_safe_attribute, which refuses it."""

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return _measured(operator, [left, right], lambda: self.binop_table[operator](left, right))

    def call(self, context: Context, obj: Any, /, *args: Any, **kwargs: Any) -> Any:
        operands = [getattr(obj, "__self__", None), *args, *kwargs.values()]
        call = super().call
        return _measured(getattr(obj, "__name__", ""), operands, lambda: call(context, obj, *args, **kwargs))


def _turns(items: Iterable[object]) -> Iterator[object]:
    for item in items:
        _allow(_size(item))
        yield item


def _printed(value: object) -> str:
    text = as_text(value)  # which raises for a value that is undefined
    if callable(value) and text:
        raise TypeError("it gives a function, not a value: add () to call it")
    return text


_SANDBOX = _Sandbox(
    undefined=StrictUndefined,
    optimized=False,
    keep_trailing_newline=True,
    finalize=_printed,
    comment_start_string="\0",  # ${#array} is shell, not a comment
)
_SANDBOX.globals = {"range": _SANDBOX.globals["range"]}
_SANDBOX.filters["regex_escape"] = re.escape
_SANDBOX.filters = {name: _measured_filter(name, _SANDBOX.filters[name]) for name in _FILTERS.split()}
_SANDBOX.filters[" turns"] = _turns  # no template can spell this name


class _Compiled(NamedTuple):
    template: Template
    names: frozenset[str]
    is_expression: bool


def is_template(source: str) -> bool:
    return "{{" in source or "{%" in source


def condition(source: str) -> str:
    """The template for a condition, which may be written with or without braces."""
    if not is_template(source):
        return f"{{{{ {source} }}}}"
    if not _WHOLE.fullmatch(source.strip()):
        # "{{ n }} > 5" would come out as text, and any text is true.
        raise RecipeError(f'the condition "{source}" is not one expression', hint="leave the braces out")
    return source.strip()


@lru_cache(maxsize=1024)
def _compile(source: str) -> _Compiled:
    if len(source) > MAX_SOURCE:
        raise RecipeError("the template is too long", hint=f"the limit is {MAX_SOURCE:,} characters")
    token = _deadline.set(0)  # Jinja then leaves every filter until it renders
    try:
        tree = _SANDBOX.parse(source)
        if sum(1 for _ in tree.find_all(nodes.Expr)) > MAX_TERMS:
            raise TemplateSyntaxError(f"it has more than {MAX_TERMS} terms", 1)
        for node in tree.find_all(nodes.Stmt):
            if not isinstance(node, _STATEMENTS) or getattr(node, "recursive", False):
                raise TemplateSyntaxError("the only statements are if and for", 1)
        for access in tree.find_all(nodes.Getattr):
            if access.attr.startswith("__"):
                raise TemplateSyntaxError(f"access to {access.attr} is unsafe", 1)
        for loop in list(tree.find_all(nodes.For)):
            loop.iter = nodes.Filter(loop.iter, " turns", [], [], None, None)
        names = frozenset(meta.find_undeclared_variables(tree.set_environment(_SANDBOX)))  # type: ignore[arg-type]
        if whole := bool(_WHOLE.fullmatch(source)):
            value = next(tree.iter_child_nodes()).nodes[0]  # type: ignore[attr-defined]
            tree = nodes.Template([nodes.Assign(nodes.Name("value", "store"), value)], lineno=1)
        return _Compiled(_SANDBOX.from_string(tree.set_environment(_SANDBOX)), names, whole)  # type: ignore[arg-type]
    except (TemplateSyntaxError, SyntaxError, ValueError, RecursionError) as error:
        why = "it is nested too deeply" if isinstance(error, RecursionError | SyntaxError) else error
        raise RecipeError(
            f'bad template "{source[:80]}": {why}', hint="for literal braces, write {{ '{{' }}"
        ) from error
    finally:
        _deadline.reset(token)


def check_template(source: str, params: Iterable[str]) -> None:
    known = [*params, "env", "recipe_dir"]
    for name in sorted(_compile(source).names.difference(known)):
        raise RecipeError(f'unknown parameter "{name}" in "{source}"', hint=suggestion(name, known, "names"))


def evaluate(source: str, variables: Mapping[str, object]) -> object:
    """The text of a template; or, if it is exactly one {{ expression }}, that expression's value."""
    compiled = _compile(source)
    token = _deadline.set(time.thread_time() + TIME_LIMIT_S)
    try:
        if compiled.is_expression:
            value = vars(compiled.template.make_module(dict(variables)))["value"]
            if not any(value is given for given in variables.values()):
                _allow(_size(value))
            return "" if value is None or (not _printed(value) and not isinstance(value, list)) else value
        text = ""
        for piece in compiled.template.generate(variables):
            text += piece
            _allow(len(text))
        return text
    except Exception as error:  # a template can raise whatever Python's operators can
        raise RecipeError(f'cannot fill in "{source[:80]}": {error}') from error
    finally:
        _deadline.reset(token)
