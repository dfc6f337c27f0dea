"""A transform is a public method of `Model` that returns a `Model`. Its signature and docstring declare it.

The command line and the explorer's forms are built from the declarations that are read here.
"""

import ast
import inspect
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from onnxlab.graph.elements import Node, Nodes

Kind = Literal["nodes", "names", "text", "integer", "number", "flag", "literal", "shapes", "model", "function"]
"""What a user has to supply for a parameter. `literal` is any Python literal, and `model` a model's path."""

_KINDS: Mapping[object, Kind] = {
    frozenset(get_args(Nodes)): "nodes",
    frozenset({str, Node}): "text",
    frozenset({str}): "text",
    frozenset({int}): "integer",
    frozenset({float}): "number",
    frozenset({bool}): "flag",
    frozenset({object}): "literal",
}


@dataclass(frozen=True)
class Option:
    """What a parameter's type does not tell, for use as `Annotated[type, Option(...)]`."""

    kind: Kind | None = None
    choices: Collection[Any] = ()
    default: object = None
    """For a command or a form, where the method itself has none."""
    flag: str = ""
    """The option on the command line, if it is not named after the parameter."""


@dataclass(frozen=True)
class Parameter:
    """One parameter of a transform."""

    name: str
    kind: Kind
    help: str
    required: bool
    default: object
    choices: tuple[Any, ...]
    flag: str


@dataclass(frozen=True)
class Transform:
    """The declaration of one transform."""

    name: str
    summary: str
    parameters: tuple[Parameter, ...]


@cache
def transforms_of(cls: type) -> Mapping[str, Transform]:
    """By name, in the order of the class."""
    methods = {name: member for name, member in vars(cls).items() if inspect.isfunction(member) and name[0] != "_"}
    return {name: declaration(m) for name, m in methods.items() if m.__annotations__.get("return") == cls.__name__}


def declaration(method: Callable[..., Any]) -> Transform:
    """Raises `TypeError` for a parameter that a command or a form could not offer."""
    doc = inspect.getdoc(method) or ""
    entries = re.findall(r"^    (\w+): (.+(?:\n        .+)*)", doc.partition("\nArgs:\n")[2], re.MULTILINE)
    helps = {name: _plain(text) for name, text in entries}
    _, *given = inspect.signature(method).parameters.values()
    parameters = (_parameter(method.__name__, parameter, helps) for parameter in given)
    return Transform(method.__name__, _plain(doc.partition("\n\n")[0]), tuple(parameters))


def _parameter(method: str, given: inspect.Parameter, helps: Mapping[str, str]) -> Parameter:
    annotation, option = given.annotation, Option()
    if get_origin(annotation) is Annotated:
        annotation, option = get_args(annotation)
    members = frozenset(get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation])
    choices = tuple(get_args(annotation) if get_origin(annotation) is Literal else option.choices)
    kind = option.kind or _KINDS.get(frozenset(map(type, choices)) or members - {NoneType})
    if kind is None:
        raise TypeError(f"The type of {given.name!r} in {method} has no form. Annotate it with Option(kind=...).")
    if given.name not in helps:
        raise TypeError(f"The docstring of {method} does not describe {given.name!r}. Add it under `Args:`.")
    default = option.default if given.default is given.empty else given.default
    required = given.default is given.empty and default is None
    return Parameter(given.name, kind, helps[given.name], required, default, choices, option.flag)


def _plain(markdown: str) -> str:
    return " ".join(markdown.replace("`", "").split())


def parse_literal(typed: str) -> Any:
    """A Python literal, such as `1, 2` or `'linear'`; else the text itself, so that a word needs no quotes."""
    try:
        value = ast.literal_eval(typed.strip() or "None")
    except (ValueError, SyntaxError, TypeError):
        return typed.strip()
    return list(value) if isinstance(value, tuple) else value
