"""What a comparison finds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Culprit:
    """A node at which a fault that reaches an output begins."""

    node: str
    kind: str
    """`overflow`, `underflow`, `rounding`, `decision`, `quantization`, `clipping` or `edit`."""
    message: str
    keep: tuple[str, ...]
    """The reference's nodes that must stay float32 to mend it, itself among them."""

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"<Culprit {self.node!r}: {self.kind}>"


@dataclass(frozen=True)
class Risk:
    """A tensor that nearly overflows, or does so with little harm, and may break the model on other inputs."""

    tensor: str
    node: str
    peak: float
    """Its largest magnitude."""
    message: str

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"<Risk {self.node!r}: reaches {self.peak:.5g}>"
