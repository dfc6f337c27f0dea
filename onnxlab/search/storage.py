"""Store in low precision the weights of nodes that compute in float32. That is one rounding, and halves their size."""

from collections.abc import Sequence

from onnxlab.search.frontier import Frontier
from onnxlab.search.schemes.base import Choice
from onnxlab.search.trials import Trials
from onnxlab.search.units import Unit, Units, names_of

_SPLITS = 10
_LEAST_GAIN = 0.004


def with_stored_weights(choice: Choice, units: Sequence[Unit], trials: Trials) -> Choice:
    """As many of `units` as the rest of the error budget allows."""
    if not units or (base := trials.cost(trials.error(choice))) >= 1:
        return choice

    def cost(stored: Units) -> float:
        return max(0.0, trials.cost(trials.error(Choice(choice.kept, names_of(stored)))) - base) / (1 - base)

    frontier = Frontier([units], cost)
    for _ in range(_SPLITS):
        if not frontier.refine(_LEAST_GAIN):
            break
    chosen, extras = frontier.choose(lambda stored: cost(stored) <= 1)
    for more in extras[:2]:
        chosen |= more if cost(chosen | more) <= 1 else set()
    return Choice(choice.kept, names_of(chosen))
