"""What a command prints: lines for a person, or JSON for a program."""

import json
import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


@dataclass(frozen=True)
class Answer:
    lines: Iterable[str]
    data: Mapping[str, object]
    ok: bool = True

    def tell(self, *, as_json: bool) -> int:
        """Gives the exit status."""
        text = json.dumps(_plain(self.data), indent=2) if as_json else "\n".join(map(printable, self.lines))
        encoding = sys.stdout.encoding or "utf-8"
        try:
            print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
        except BrokenPipeError:  # The reader, such as `head`, has seen enough. Python would flush again at its exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0 if self.ok else FAILED


def printable(text: str) -> str:
    """A name from a model can neither move the cursor nor start a line of its own."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def some(lines: Sequence[str], most: int = 20) -> list[str]:
    return [*lines[:most], *[f"  and {len(lines) - most:,} more, which --json lists"] * (len(lines) > most)]


def _plain(value: object) -> object:
    """JSON has no inf and no NaN."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(float(value))
    return value
