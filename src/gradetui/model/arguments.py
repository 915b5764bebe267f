"""Holding the arguments of a public function to its annotations."""

import inspect
import os
from collections.abc import Callable, Sequence
from functools import wraps
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

from gradetui.errors import InputError, from_os_error

P = ParamSpec("P")
T = TypeVar("T")

_ALSO_ACCEPTED: dict[type, type] = {Path: os.PathLike, int: Integral, float: Real}
_MAY_BE_ZERO_OR_LESS = {"seed"}


def checked(function: Callable[P, T]) -> Callable[P, T]:
    """The function, raising `InputError` for a wrong argument or a file that it cannot use."""
    signature = inspect.signature(function)
    usage = f"{function.__name__}() takes: {', '.join(signature.parameters)}."

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise InputError(f"{error}.", usage) from None
        for name, value in given.items():
            parameter = signature.parameters[name]
            for each in value if parameter.kind is parameter.VAR_POSITIONAL else [value]:
                _check(name, each, parameter.annotation)
        try:
            return function(*args, **kwargs)
        except OSError as error:
            raise from_os_error(error) from error

    return call


def _check(name: str, value: object, annotation: Any) -> None:
    is_union = get_origin(annotation) in (Union, UnionType)
    if get_origin(annotation) is Literal:
        if value not in (choices := get_args(annotation)):
            raise InputError(f"{name} is {value!r:.60}.", f"Choose from: {', '.join(choices)}.")
        return
    options = get_args(annotation) if is_union else [annotation]
    kinds = [get_origin(kind) or kind for kind in options]
    if not isinstance(value, tuple(_ALSO_ACCEPTED.get(kind, kind) for kind in kinds)):
        wanted = " or ".join(kind.__name__ for kind in kinds if kind is not type(None))
        raise InputError(f"{name} is of type {type(value).__name__}.", f"Give it as {wanted}.")
    for kind in options:
        if get_origin(kind) is Sequence and isinstance(value, list | tuple):
            for each in value:
                _check(f"an entry of {name}", each, get_args(kind)[0])
    is_count = bool not in kinds and name not in _MAY_BE_ZERO_OR_LESS
    if is_count and isinstance(value, Real) and not float(value) > 0:
        raise InputError(f"{name} is {value}.", "Give a number over 0, or leave it out.")
