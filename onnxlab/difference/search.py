"""Choose between the matching that trusts names and the one that does not."""

from collections import Counter

from onnxlab.difference.findings import Comparison
from onnxlab.difference.flow import Flow
from onnxlab.difference.matching import Matching
from onnxlab.difference.parts import Parts
from onnxlab.difference.seeds import by_name, by_position
from onnxlab.difference.values import Fingerprints
from onnxlab.difference.weights import Weights
from onnxlab.graph.bulk import in_bulk
from onnxlab.graph.elements import Catalog


@in_bulk()
def find(before: Catalog, after: Catalog) -> Comparison:
    """Names such as Conv_3 can be credible at every node and still be off by one, so the shorter account counts."""
    a, b = Parts(before), Parts(after)
    prints = Fingerprints(a.tensors(), b.tensors())
    bare, whole = ([Flow(parts, prints, with_relays=flag) for parts in (a, b)] for flag in (False, True))

    def complete(matching: Matching, *, named: bool = False, backwards: bool = False) -> Comparison:
        matching.complete(bare, whole, backwards=backwards)
        return Comparison(a, b, matching.pairs, Weights(a, b, matching.pairs, prints, named=named))

    named = by_name(a, b, *bare)
    is_credible = any(part.kind == "node" for part in named.pairs)
    best = complete(named, named=True) if named.pairs else None
    for backwards in (False, True):
        verbs = Counter(change.verb for change in (best.all if best else ()))
        if best and not (verbs["changed"] or (verbs["added"] and verbs["removed"])):
            break
        other = complete(by_position(a, b), backwards=backwards)
        # Things that only came and went under credible names did just that, unless all else is the same without names.
        if best is None or (len(other.all) < len(best.all) and (verbs["changed"] or not is_credible or not other.all)):
            best = other
    assert best is not None
    return best
