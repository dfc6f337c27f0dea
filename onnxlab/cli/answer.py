"""What a command prints: lines for a person, or JSON for a program."""

import json
import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from onnxlab.draw.terminal import join_lines, truncated

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
JSON_HINT = ", which --json lists"


@dataclass(frozen=True)
class Answer:
    lines: Iterable[str]
    data: Mapping[str, object]
    ok: bool = True

    def report(self, *, as_json: bool) -> int:
        """Print the answer, and return the exit status."""
        text = json.dumps(_plain(self.data), indent=2) if as_json else join_lines(self.lines)
        encoding = sys.stdout.encoding or "utf-8"
        try:
            print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
        except BrokenPipeError:  # The reader, such as `head`, has seen enough. Python would flush again at its exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0 if self.ok else FAILED


def some(lines: Sequence[str], most: int = 20) -> list[str]:
    return truncated(lines, most, JSON_HINT)


def _plain(value: object) -> object:
    """JSON has no inf and no NaN."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(float(value))
    return value
