"""What `compare` and the search find, as data. `messages/` has the sentence for each kind."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from onnxlab.graph.scopes import Scope
from onnxlab.reports.messages import sentence


@dataclass(frozen=True, init=False)
class Finding:
    """One fact: a kind, the nodes that it is about, and its figures. `str` gives its sentence."""

    kind: str
    nodes: tuple[str, ...]
    figures: Mapping[str, Any] = field(hash=False)
    """Numbers, names, and further findings that are a part of this one."""

    def __init__(self, kind: str, /, *nodes: str, **figures: Any) -> None:
        vars(self).update(kind=kind, nodes=nodes, figures=figures)

    def __str__(self) -> str:
        return sentence(self.kind, self.nodes, self.figures)


@dataclass(frozen=True, kw_only=True)
class NodeFinding:
    """A finding about one node."""

    node: str
    kind: str
    message: str = field(init=False)
    op: str
    scope: Scope
    """The modules that the node lies in, the outermost first."""
    cause: Finding
    """The figures that `message` quotes, under a more exact kind."""

    def __post_init__(self) -> None:
        vars(self)["message"] = str(self._whole())

    def _whole(self) -> Finding:
        return Finding("at_node", self.node, op=self.op, scope=self.scope, cause=self.cause, inside=())

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True, kw_only=True)
class SampleFinding(NodeFinding):
    """A finding about one node on one sample."""

    sample: int = 0
    """Its position."""
    remarks: tuple[Finding, ...] = ()
    """What `message` adds at its end."""

    def _whole(self) -> Finding:
        return Finding("at_node", self.node, op=self.op, scope=self.scope, cause=self.cause, inside=self._after())

    def _after(self) -> tuple[Finding, ...]:
        return self.remarks


@dataclass(frozen=True, kw_only=True)
class Culprit(SampleFinding):
    """A node that causes an error at an output.

    Its `kind` is `overflow`, `underflow`, `rounding`, `decision`, `quantization`, `clipping` or `edit`.
    """

    keep: tuple[str, ...]
    """The reference's nodes that must stay float32 to fix it, itself among them. Empty if no few do."""
    inside: tuple[Finding, ...] = ()
    """The calls and subgraphs that the node lies in, the innermost first."""

    def _after(self) -> tuple[Finding, ...]:
        return (*self.inside, *self.remarks)

    def __repr__(self) -> str:
        return f"<Culprit {self.node!r}: {self.kind}>"


@dataclass(frozen=True, kw_only=True)
class Risk(SampleFinding):
    """A tensor that may break the model on other inputs. Its `kind` is `near_overflow` or `harmless_overflow`."""

    tensor: str
    peak: float
    """Its largest magnitude."""

    def __repr__(self) -> str:
        return f"<Risk {self.node!r}: reaches {self.peak:.5g}>"


@dataclass(frozen=True, kw_only=True)
class KeptNode(NodeFinding):
    """A node that the search keeps in float32. Its message is the reason."""

    def _whole(self) -> Finding:
        return self.cause
