"""The sentence for each kind of finding. All wording of `compare` and of the search's results is here."""

from collections.abc import Sequence

from onnxlab.reports.messages.causes import CAUSES, PARTS
from onnxlab.reports.messages.coverage import COVERAGE
from onnxlab.reports.messages.notes import NOTES
from onnxlab.reports.messages.search import REASONS, SEARCH_NOTES
from onnxlab.reports.messages.templates import Figures, fill

SENTENCES = CAUSES | PARTS | NOTES | COVERAGE | SEARCH_NOTES | REASONS


def sentence(kind: str, nodes: Sequence[str], figures: Figures) -> str:
    return fill(SENTENCES[kind], {"node": nodes[0] if nodes else "", "n_nodes": len(nodes), **figures})
