"""Finds a recipe, follows `extends`, and refuses a bad one before anything starts."""

import os
from importlib import resources
from pathlib import Path

from ..model.errors import RecipeError
from .document import Items, Node, Table, Text, is_null, read_document
from .file import RecipeFile
from .params import suggestion
from .schema import RECIPE
from .source_text import shareable

MAX_EXTENDS = 8
_NOT_INHERITED = ("name", "description", "verified")


def _builtin_paths() -> dict[str, Path]:
    folder = Path(str(resources.files("stallscope.recipes")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def builtin_names() -> list[str]:
    return list(_builtin_paths())


def load(name_or_path: str | os.PathLike[str]) -> RecipeFile:
    """A built-in recipe by its name, or a recipe file."""
    path, builtin = find(os.fspath(name_or_path))
    sources: dict[Path, bytes] = {}
    root = _inherit(path, builtin, (), sources)
    params = root.get(Text("params")) if isinstance(root, Table) else None
    spec = RECIPE.read(root, "the recipe", list(params) if isinstance(params, Table) else [])
    recipe = RecipeFile(spec, path, builtin)
    recipe.texts = {str(file): shareable(data) for file, data in sources.items()}
    return recipe


def find(name: str, folder: Path = Path()) -> tuple[Path, bool]:
    """A recipe's file, and whether it is built in."""
    # A built-in name comes first: the folder of a benchmark's build holds a program of the same name.
    builtins = _builtin_paths()
    if name in builtins:
        return builtins[name], True
    path = folder / os.path.expanduser(name)
    if os.path.exists(path):
        return path, False
    if "/" in name or name.endswith((".yaml", ".yml")):
        raise RecipeError(f"there is no recipe file {path}", hint="to run a program, put -- before it")
    hint = suggestion(name, builtins, "built-in recipes")
    raise RecipeError(
        f'"{name}" is neither a built-in recipe nor a file',
        hint=f"{hint}{'' if hint.endswith('?') else '.'} To run a program, put -- before it: -- {name}",
    )


def _inherit(path: Path, builtin: bool, children: tuple[str, ...], sources: dict[Path, bytes]) -> Node:
    root = read_document(path, builtin, sources)
    parent = root.get(Text("extends")) if isinstance(root, Table) else None
    if not isinstance(parent, Text) or is_null(parent):
        return root
    chain = (*children, os.path.realpath(path))
    with parent.place.blamed():
        base_path, base_builtin = find(parent, path.parent)
        if os.path.realpath(base_path) in chain:
            raise RecipeError(f'extending "{parent}" leads back to this recipe', hint="remove one extends")
        if len(chain) > MAX_EXTENDS:
            raise RecipeError("too many recipes extend one another", hint=f"the limit is {MAX_EXTENDS}")
    base = _inherit(base_path, base_builtin, chain, sources)
    if not isinstance(base, Table):
        return base
    for key in [key for key in base if key in _NOT_INHERITED]:
        del base[key]
    return _merge(base, root, ())


def _merge(base: Node, over: Node, keys: tuple[str, ...]) -> Node:
    """Tables merge key by key, and phases and metrics by name. Anything else is replaced."""
    if len(keys) == 2 and keys[0] == "params":
        base, over = _longhand(base), _longhand(over)
    merged: Node = over
    if isinstance(base, Table) and isinstance(over, Table):
        merged = Table(base)
        for key, value in over.items():
            merged[key] = _merge(base[key], value, (*keys, key)) if key in base else value
    elif keys in (("phases",), ("metrics",)) and isinstance(base, Items) and isinstance(over, Items) and over:
        merged = Items(base)
        for entry in over:
            same = [at for at, old in enumerate(base) if _name(entry) and _name(old) == _name(entry)]
            for at in same:
                merged[at] = _merge(base[at], entry, (*keys, ""))
            if not same:
                merged.append(entry)
    merged.place = over.place
    return merged


def _name(entry: Node) -> Node | None:
    return entry.get(Text("name")) if isinstance(entry, Table) else None


def _longhand(param: Node) -> Table:
    if isinstance(param, Table):
        return param
    table = Table({Text.at(param.place, "default"): param})
    table.place = param.place
    return table
