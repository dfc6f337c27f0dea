"""The commands and their arguments."""

import ast
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files
from typing import Any

_SOURCE = "a file, or hf://owner/repo/file.onnx"
_STATUSES = "The exit status is 0 for success, 1 for a failed check, and 2 for bad usage or input."


def parse(argv: Sequence[str]) -> Namespace:
    """A transform's command has hyphens, and also answers to its method's name."""
    words = [argv[0].replace("_", "-"), *argv[1:]] if argv else []
    return _parser(words[0] if words else "").parse_args(words)


def transform_summaries() -> dict[str, str]:
    """From the source of `Model`, since importing it would make `onnxlab --help` ten times slower."""
    module = ast.parse((files("onnxlab") / "model.py").read_bytes())
    methods = (m for c in module.body if isinstance(c, ast.ClassDef) for m in c.body if isinstance(m, ast.FunctionDef))
    return {
        method.name: (ast.get_docstring(method) or "").partition("\n")[0].replace("`", "")
        for method in methods
        if method.name[0] != "_" and isinstance(method.returns, ast.Constant) and method.returns.value == "Model"
    }


def _parser(chosen: str) -> ArgumentParser:
    about = "See an ONNX model, cast it, and fix what breaks."
    top = ArgumentParser(prog="onnxlab", description=about, epilog=_STATUSES)
    top.add_argument("--version", action="version", version=f"onnxlab {version('onnxlab')}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, run: str, about: str, *models: str) -> ArgumentParser:
        """One that reads `models` can answer in JSON."""
        one = commands.add_parser(name, help=about, description=about)
        one.set_defaults(run=run)
        for model in models:
            one.add_argument(model, metavar=model.upper(), help=_SOURCE)
        if models:
            one.add_argument("--json", action="store_true", help="print one JSON object")
        return one

    about = "Start JupyterLab on a new notebook in this folder that explores MODEL, or on the tour."
    one = command("open", "open:open_lab", about)
    one.add_argument("model", nargs="?", metavar="MODEL", help=_SOURCE)
    one.add_argument("--inputs", metavar="FILE", help="an .npz file with the model's inputs")
    _serving(one)

    one = command("learn", "learn:learn", "Copy the course's notebooks to FOLDER, and open them. Overwrites nothing.")
    one.add_argument("folder", nargs="?", default="onnxlab-course", metavar="FOLDER", help="(default: onnxlab-course)")
    _serving(one)

    command("demo", "demo:demo", "Cast a built-in model to float16, and print what breaks and the fix.")
    command(
        "devices", "looking:devices", "Try each device, and say what to install or remove for those that do not work."
    )
    command("info", "looking:info", "Print a model's inputs, outputs, operators and weights.", "model")
    command("check", "looking:check", "List what makes a model invalid. Fails if anything does.", "model")
    command("diff", "looking:diff", "List what differs between two models. Fails if more than names do.", "a", "b")

    about = "Measure how far CANDIDATE is from REFERENCE, and name the cause. Fails if it is over the tolerance."
    one = command("compare", "running:compare", about, "reference", "candidate")
    _evaluation(one)
    one.add_argument("--reference-device", default="cpu", metavar="DEVICE", help="where REFERENCE runs (default: cpu)")
    _writing(one, "write the report to this .html file")

    about = "Cast a model, keep in float32 what its accuracy needs, and validate it. Saves nothing if that fails."
    one = command("autocast", "changing:autocast", about, "model")
    _writing(one, "save the model to this file")
    one.add_argument("--dtype", choices=["float16", "bfloat16"], default="float16", help="(default: float16)")
    one.add_argument("--keep", nargs="+", action="extend", default=[], metavar="NODE", help="names, scopes, or globs")
    one.add_argument("--keep-op", nargs="+", action="extend", default=[], metavar="OP", help="operators, such as Pow")
    add_interface(one)
    _evaluation(one)
    one.add_argument("--budget", type=float, metavar="SECONDS", help="stop searching after this time")
    one.add_argument("--headroom", type=float, default=2.0, metavar="FACTOR", help="room below overflow (default: 2)")
    one.add_argument("--reference", metavar="MODEL", help="the float original of a quantized MODEL: dequantize layers")

    one = command("profile", "running:profile", "Time a model, and list its slowest kernels.", "model")
    _running(one)
    one.add_argument("--inputs", metavar="FILE", help="an .npz file with the inputs (default: generated ones)")
    one.add_argument("--repeats", type=int, default=10, metavar="N", help="the number of timed runs (default: 10)")
    _writing(one, "write the table to this .csv file, or a trace to this .json file")

    for method, summary in transform_summaries().items():
        one = command(name := method.replace("_", "-"), "transforming:transform", summary, "model")
        _writing(one, "save the model to this file", required=True)
        if name == chosen:
            from onnxlab.cli.transforming import add_parameters

            add_parameters(one, method)
    return top


def add_interface(one: ArgumentParser) -> None:
    """The forms of `keep_io`."""
    either = one.add_mutually_exclusive_group()
    either.add_argument("--cast-io", action="store_true", help="cast the inputs and outputs too")
    about = "names or globs of the inputs and outputs that keep their types; all others are cast"
    either.add_argument("--keep-io", nargs="+", action="extend", metavar="NAME", help=about)


def _serving(one: ArgumentParser) -> None:
    one.add_argument("--port", type=int, help="the port on localhost")
    one.add_argument("--no-browser", action="store_true", help="only print the address")


def _writing(one: ArgumentParser, what: str, *, required: bool = False) -> None:
    one.add_argument("-o", "--output", metavar="FILE", required=required, help=what)
    one.add_argument("--force", action="store_true", help="overwrite that file")


def _running(one: ArgumentParser) -> None:
    one.add_argument(
        "--device", default="cpu", help="cpu, cuda, webgpu or another from `onnxlab devices` (default: cpu)"
    )
    one.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def _evaluation(one: ArgumentParser) -> None:
    about = ".npz or .npy files with a sample each, or folders of samples (default: a generated one)"
    one.add_argument("--inputs", nargs="+", action="extend", metavar="PATH", help=about)
    one.add_argument("--tolerance", type=float, default=1e-2, metavar="ERROR", help="(default: 1e-2)")
    one.add_argument("--metric", choices=["cosine", "top1", "kl", "spectrum"], help="in place of the relative error")
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    one.add_argument(
        "--outputs", metavar="NAME", help="names or globs of the outputs that count (default: all)", **many
    )
    about = "how the errors of the samples combine: max, mean, or a quantile such as 0.95 (default: max)"
    one.add_argument("--aggregate", default="max", metavar="HOW", help=about)
    about = "run so many steps, in which each model reads back its own cache or state"
    one.add_argument("--steps", type=int, metavar="N", help=about)
    about = "for --steps, the output with each state input's next value, where names and shapes do not tell"
    one.add_argument("--state", metavar="INPUT=OUTPUT", help=about, **many)
    _running(one)
