"""The `onnxlab` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version

from onnxlab.errors import OnnxLabError


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    try:
        if options.command == "demo":
            from onnxlab.cli.demo import demo

            return demo()
        if options.command == "devices":
            from onnxlab.runtime.survey import devices

            print(devices())
            return 0
        from onnxlab.cli.open import open_lab

        return open_lab(options.model, options.inputs, port=options.port, browser=not options.no_browser)
    except (OnnxLabError, OSError) as error:
        print(f"onnxlab: {error}", file=sys.stderr)
        return 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="onnxlab", description="See an ONNX model, cast it, and mend what breaks.")
    parser.add_argument("--version", action="version", version=f"onnxlab {version('onnxlab')}")
    commands = parser.add_subparsers(dest="command", required=True)
    about = "Start JupyterLab on a fresh notebook in this folder that explores MODEL, or on the tour."
    opening = commands.add_parser("open", help=about, description=about)
    opening.add_argument("model", nargs="?", metavar="MODEL", help="a file, or hf://owner/repo/file.onnx")
    opening.add_argument("--inputs", metavar="FILE", help="an .npz file with the model's inputs")
    opening.add_argument("--port", type=int, help="the port on localhost")
    opening.add_argument("--no-browser", action="store_true", help="only print the address")
    about = "Cast a built-in model to float16, and print what breaks and the fix."
    commands.add_parser("demo", help=about, description=about)
    about = "Try each device, and say what to install or remove for those that do not work."
    commands.add_parser("devices", help=about, description=about)
    return parser
