"""A command for each transform, built from its declaration."""

import sys
import traceback
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

from onnxlab.cli.answer import JSON_HINT, Answer
from onnxlab.cli.arguments import add_interface
from onnxlab.cli.options import destination, kept_interface, matching_nodes
from onnxlab.draw.numbers import count
from onnxlab.errors import InputError
from onnxlab.graph.atomic import user_path
from onnxlab.model import Model, load
from onnxlab.transforms.contract import Kind, Parameter, parse_literal, transforms_of

_ARGUMENTS: dict[Kind, dict[str, Any]] = {
    "integer": {"type": int},
    "number": {"type": float},
    "literal": {"type": parse_literal},
    "names": {"nargs": "+"},
    "shapes": {"nargs": "+", "metavar": "INPUT=DIMS"},
    "function": {"metavar": "SCRIPT"},
    "model": {"metavar": "MODEL"},
}
_HINTS: dict[Kind, str] = {
    "nodes": " Give names, scopes or globs.",
    "literal": " Write a Python literal, such as 1,2 or 0.5, or a word.",
    "shapes": " Write each as image=N,3,224,224, with ? for an unknown size.",
    "function": " Name a Python file that defines it as edit(graph).",
}


def add_parameters(command: ArgumentParser, name: str) -> None:
    """A required parameter is positional. Nodes are always options, since there are two ways to choose them."""
    for parameter in transforms_of(Model)[name].parameters:
        flag, dest = _flag(parameter), _dest(parameter)
        about = (parameter.help + _HINTS.get(parameter.kind, "")).replace("%", "%%")
        settings: dict[str, Any] = {"help": about, "metavar": parameter.name.upper()}
        settings |= _ARGUMENTS.get(parameter.kind, {})
        if parameter.choices:
            settings |= {"choices": parameter.choices, "help": f"{about} One of: %(choices)s."}
        if parameter.name == "keep_io":
            add_interface(command)
        elif parameter.kind == "nodes":
            many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
            command.add_argument(flag, dest=dest, metavar="NODE", help=about, **many)
            command.add_argument(f"{flag}-op", dest=f"{dest}_op", metavar="OP", help="The same by operator.", **many)
        elif parameter.kind == "flag" and parameter.default:
            command.add_argument(flag, dest=dest, action="store_false", help=f"Turn this off: {about}")
        elif parameter.kind == "flag":
            command.add_argument(flag, dest=dest, action="store_true", help=about)
        elif parameter.required:
            command.add_argument(dest, **settings)
        else:
            settings["help"] += "" if parameter.default is None else " (default: %(default)s)"
            command.add_argument(flag, dest=dest, default=parameter.default, **settings)


def transform(options: Namespace) -> Answer:
    name = options.command.replace("-", "_")
    destination(options)
    model = load(options.model)
    arguments = {p.name: _argument(p, options, model) for p in transforms_of(Model)[name].parameters}
    result: Model = getattr(model, name)(**arguments)
    path, changes = result.save(options.output), result.changes
    lines = [f"Wrote {path}.", *changes._lines(JSON_HINT)]
    if name == "cast":
        cast = count(sum(change.kind == "cast" for change in changes), "node")
        lines[0] = f"Wrote {path}, with {cast} cast to {arguments['dtype']}."
        lines.append("Its accuracy is not checked: use `onnxlab compare`, or `onnxlab autocast`.")
    return Answer(lines, {"output": str(path), "changes": list(map(asdict, changes))})


def _flag(parameter: Parameter) -> str:
    prefix = "--no-" if parameter.kind == "flag" and parameter.default else "--"
    return parameter.flag or prefix + parameter.name.replace("_", "-")


def _dest(parameter: Parameter) -> str:
    """The prefix keeps a parameter apart from the command's own options, such as `output`."""
    return f"parameter_{parameter.name}"


def _argument(parameter: Parameter, options: Namespace, model: Model) -> object:
    if parameter.name == "keep_io":
        return kept_interface(options)
    value = getattr(options, _dest(parameter))
    if parameter.kind == "nodes":
        names = matching_nodes(model, value, getattr(options, f"{_dest(parameter)}_op"))
        if parameter.required and not names:
            raise InputError(f"{options.command} needs nodes. Add {_flag(parameter)} or {_flag(parameter)}-op.")
        return names or None
    if value is not None and parameter.kind == "shapes":
        return _shapes(value)
    if value is not None and parameter.kind == "function":
        return _function(user_path(value))
    return value


def _shapes(entries: list[str]) -> dict[str, str]:
    shapes: dict[str, str] = {}
    for entry in entries:
        name, equals, dims = entry.rpartition("=")
        if not equals:
            raise InputError(f"{entry!r} names no input. Write INPUT=DIMS, such as image=N,3,224,224.")
        if name in shapes:
            raise InputError(f"The input {name!r} is given two shapes. Give it one.")
        shapes[name] = dims
    return shapes


def _function(path: Path) -> Callable[[object], object]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Name a Python file that defines edit(graph).")
    scope: dict[str, Any] = {"__name__": "edit", "__file__": str(path)}
    with _user_code(path):
        exec(compile(path.read_bytes(), path, "exec"), scope)
    if not callable(scope.get("edit")):
        raise InputError(f"{path} defines no function named edit. Define edit(graph), to change a GraphSurgeon graph.")
    function: Callable[[object], object] = _user_code(path)(scope["edit"])
    return function


@contextmanager
def _user_code(path: Path) -> Iterator[None]:
    """Its failure is bad input, and what it prints stays out of the JSON."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"{path} failed{where} with {type(error).__name__}: {error}") from error
