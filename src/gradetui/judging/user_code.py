"""Loading a user's function in a worker process, and the variables that it is given."""

import sys
from collections.abc import Callable, Mapping
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from inspect import getattr_static, isfunction
from pathlib import Path
from types import ModuleType
from typing import Any

from gradetui.errors import InputError, suggest
from gradetui.model.items import Item

_PACKAGE = "_gradetui_user"
_FIELDS = [name for name in Item.__struct_fields__ if name != "metadata"]


def import_roots(file: Path) -> tuple[Path, Path]:
    """Where a file's local imports are looked for: beside it, and one folder up."""
    folder = file.resolve().parent
    return folder, folder.parent


def load_file(file: Path) -> ModuleType:
    folder, above = import_roots(file)
    sys.path = [str(folder), *sys.path, str(above)]
    sys.dont_write_bytecode = True  # a cache can outlive an edit made within the same second
    package = sys.modules[_PACKAGE] = module_from_spec(ModuleSpec(_PACKAGE, None, is_package=True))
    package.__path__ = [str(folder)]  # for `from . import helper`
    name, path = f"{_PACKAGE}.{file.stem.replace('.', '_')}", str(file.resolve())
    loader = SourceFileLoader(name, path)
    spec = spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    loader.exec_module(module)
    return module


def function_in(module: ModuleType, name: str) -> Callable[..., Any]:
    """The function or `Class.method`, wrapped so that an async one is awaited."""
    class_name, _, attribute = name.rpartition(".")
    owner = getattr(module, class_name, None) if class_name else module
    if isinstance(owner, type) and isfunction(getattr_static(owner, attribute, None)):
        owner = owner()  # a plain method needs an instance
    function = getattr(owner, attribute, None)
    if not callable(function):
        own = [
            defined
            for defined, value in vars(module).items()
            if callable(value) and getattr(value, "__module__", None) == module.__name__
        ]
        remedy = f"Define it, or name another after a colon. {suggest(name, own) if own else ''}"
        raise InputError(f"it has no function '{name}'.", remedy.strip())

    def call(*arguments: object) -> Any:
        result = function(*arguments)
        return _loop().run_until_complete(result) if hasattr(result, "__await__") else result

    return call


@cache
def _loop() -> Any:
    """One for every call, since an async client is tied to the loop that first used it."""
    import asyncio

    return asyncio.new_event_loop()


def variables(item: Item, mapping: Mapping[str, str]) -> dict[str, Any]:
    """An item's fields and metadata as one dict, with each field under its original column too."""
    fields = {name: value for name in _FIELDS if (value := getattr(item, name)) is not None}
    columns = {column: fields[name] for name, column in mapping.items() if name in fields}
    # Code written for the user's own file means its columns, where one shares a field's name.
    # A promptfoo variable that does is kept as `vars.NAME`.
    own = item.metadata | columns
    return fields | {name.removeprefix("vars."): value for name, value in own.items()}
