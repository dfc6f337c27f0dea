"""Plain text for a terminal or for `print`."""

from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """A name from a model can neither move the cursor nor start a line of its own."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def join_lines(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def truncated(lines: Sequence[str], most: int = 20, hint: str = "") -> list[str]:
    """`hint` says where to find the rest."""
    return [*lines[:most], f"  and {len(lines) - most:,} more{hint}"] if len(lines) > most else list(lines)
