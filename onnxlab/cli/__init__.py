"""The `onnxlab` command."""

import pkgutil
import sys
from collections.abc import Sequence

from onnxlab.cli.answer import BAD_INPUT, INTERRUPTED, Answer
from onnxlab.cli.arguments import parse
from onnxlab.draw.terminal import join_lines
from onnxlab.errors import OnnxLabError


def main(argv: Sequence[str] | None = None) -> int:
    options = parse(sys.argv[1:] if argv is None else argv)
    try:
        # A command is imported only when it is run, so that `--help` needs no ONNX.
        result: Answer | int = pkgutil.resolve_name(f"onnxlab.cli.{options.run}")(options)
        return result if isinstance(result, int) else result.report(as_json=options.json)
    except (OnnxLabError, OSError) as error:
        print(join_lines(f"onnxlab: {error}".split("\n")), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("onnxlab: Interrupted.", file=sys.stderr)
        return INTERRUPTED
