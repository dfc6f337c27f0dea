"""What a transform did, and what it left alone."""

from collections.abc import Iterable
from dataclasses import dataclass

from onnxlab.draw.pages import changes_page


@dataclass(frozen=True)
class Change:
    node: str
    applied: bool
    message: str


class Changes(tuple[Change, ...]):
    """The records of one transform, in a tuple that shows itself briefly."""

    def __new__(cls, records: Iterable[Change] = ()) -> "Changes":
        return super().__new__(cls, records)

    def __repr__(self) -> str:
        applied = {change.node for change in self if change.applied}
        return f"<Changes: {len(applied):,} applied, {len({change.node for change in self} - applied):,} left alone>"

    def _repr_html_(self) -> str:
        return changes_page([(change.node, change.applied, change.message) for change in self])
