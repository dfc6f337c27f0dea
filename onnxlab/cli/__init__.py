"""The `onnxlab` command."""

import pkgutil
import sys
from collections.abc import Sequence

from onnxlab.cli.answer import BAD_INPUT, INTERRUPTED, Answer, printable
from onnxlab.cli.arguments import parser
from onnxlab.errors import OnnxLabError


def main(argv: Sequence[str] | None = None) -> int:
    options = parser().parse_args(argv)
    try:
        # A command is imported only when it is run, so that `--help` needs no ONNX.
        result: Answer | int = pkgutil.resolve_name(f"onnxlab.cli.{options.run}")(options)
        return result if isinstance(result, int) else result.tell(as_json=options.json)
    except (OnnxLabError, OSError) as error:
        print("\n".join(map(printable, f"onnxlab: {error}".split("\n"))), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("onnxlab: Interrupted.", file=sys.stderr)
        return INTERRUPTED
