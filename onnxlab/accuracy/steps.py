"""Run both models over several steps, in which each reads back its own state."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onnxlab.errors import InputError, RunError
from onnxlab.graph.walk import fed_inputs, name_of
from onnxlab.runtime.decoding import last_logits, next_inputs, token_input
from onnxlab.runtime.session import Values
from onnxlab.runtime.state import find_state


class Run(NamedTuple):
    """One run of both models."""

    sample: int
    step: int
    feeds: Values
    """The reference's inputs."""
    expected: Values
    found: Values | RunError


Episode = Sequence[int]
"""The positions of the samples that run one after another: one prompt, or the chunks of a stream."""


@dataclass(frozen=True)
class Stepping:
    """How one step leads to the next. By default there is only one."""

    steps: int = 1
    state: Mapping[str, str] = field(default_factory=dict, hash=False)
    tokens: str = ""
    """For a language model, the input that takes the token which the reference chose from `logits`."""
    logits: str = ""

    @classmethod
    def of(cls, model: ir.Model, steps: int | None, state: Mapping[str, str] | None) -> "Stepping":
        if steps is None:
            if state is not None:
                raise InputError("`state` is read back from one step to the next, so it needs `steps`, such as 32.")
            return cls()
        if isinstance(steps, bool) or not isinstance(steps, Integral | int) or steps < 1:
            raise InputError(f"`steps` is {steps!r}, and must be a whole number of at least 1.")
        pairs = find_state(model, state)
        read = [name for name in map(name_of, model.graph.outputs) if name not in pairs.values()]
        logits = next((name for name in read if "logits" in name.lower()), read[0] if read and pairs else "")
        if (tokens := token_input(list(map(name_of, fed_inputs(model.graph))))) and logits:
            return cls(int(steps), pairs, tokens, logits)
        if not pairs:
            raise InputError(
                "`steps` needs a model that reads back its own outputs, and no input of this one pairs with an output "
                "by name or by shape. Name them: state={'input': 'output'}."
            )
        return cls(int(steps), pairs)

    @property
    def is_stream(self) -> bool:
        return bool(self.state) and not self.tokens

    @property
    def outputs(self) -> list[str]:
        """Those that the steps need, whether or not they count."""
        return [*self.state.values(), *filter(None, [self.logits])]

    def episodes(self, samples: Sequence[int]) -> list[Episode]:
        """A stream starts again after `steps` samples. Fewer than that repeat."""
        if not self.is_stream:
            return [[sample] for sample in samples]
        if 0 < len(samples) < self.steps:
            return [[samples[step % len(samples)] for step in range(self.steps)]]
        return [samples[start : start + self.steps] for start in range(0, len(samples), self.steps)]

    def runs(
        self,
        samples: Iterable[tuple[int, Values]],
        expect: Callable[[Values], Values],
        attempt: Callable[[Values], Values | RunError],
    ) -> Iterator[Run]:
        """Those of an episode, up to the first in which the candidate fails."""
        ours: Values = {}
        theirs: Values = {}
        step = 0
        for sample, feeds in samples:
            for _ in range(self.steps if self.tokens else 1):
                given = feeds | ours
                run = Run(sample, step, given, expect(given), attempt(feeds | theirs))
                yield run
                if isinstance(run.found, RunError) or (step := step + 1) == self.steps:
                    return
                ours, theirs = self._carried(ours, run.expected), self._carried(theirs, run.found)
                if self.tokens:
                    chosen = last_logits(feeds, self.tokens, run.expected[self.logits]).argmax(-1)
                    feeds = next_inputs(feeds, self.tokens, chosen, has_cache=bool(self.state))

    def _carried(self, before: Values, outputs: Values) -> Values:
        """A decoder gives the cache of its encoder only in the first step, and leaves it empty afterwards."""
        found = {name: outputs[output] for name, output in self.state.items()}
        return before | {name: value for name, value in found.items() if name not in before or np.size(value)}
