"""The inputs of a language model that follow from its tokens: mask, positions and an empty cache."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.formats.arrays import Array
from onnxlab.graph.walk import fed_inputs, name_of
from onnxlab.runtime.session import Values
from onnxlab.runtime.state import initial_state, state_pairs


def token_input(names: Collection[str]) -> str | None:
    return next((name for name in ("decoder_input_ids", "input_ids") if name in names), None)


def mask_input(tokens: str) -> str:
    return tokens.removesuffix("input_ids") + "attention_mask"


def prompt_inputs(model: ir.Model, given: Values) -> Values:
    """What `given`, the tokens at the start of a text, lacks. Beside a cache of the caller's, nothing is guessed."""
    wanted = {name_of(value): value for value in fed_inputs(model.graph)}
    tokens = token_input(given)
    if tokens is None or given.keys() >= wanted.keys() or np.ndim(given[tokens]) != 2:
        return {}
    state, (batch, length) = state_pairs(model), given[tokens].shape
    if any(np.size(given[name]) for name in state if name in given):
        return {}
    mask = given.get(mask_input(tokens), np.ones((batch, length), np.int64))
    made: Values = {"cache_position": np.arange(length), "use_cache_branch": [False]}
    if batch == 1:  # Several texts may be padded.
        made[mask_input(tokens)] = mask
    if mask.shape == (batch, length):
        made["position_ids"] = np.maximum(np.cumsum(mask, 1, np.int64) - 1, 0)
    made |= {name: initial_state(wanted[name], batch, grows=True) for name in state if wanted[name].shape}
    return {name: value for name, value in made.items() if name in wanted and name not in given}


def last_logits(feeds: Mapping[str, Any], tokens: str, logits: Array) -> Array:
    """For each text, those after its last token. Padding may come after that."""
    if logits.ndim == 2:
        return logits
    mask = feeds.get(mask_input(tokens))
    padding = 0 if mask is None or mask.ndim != 2 else np.argmax(mask[:, ::-1][:, : logits.shape[1]] != 0, 1)
    return np.asarray(logits[np.arange(len(logits)), logits.shape[1] - 1 - padding])


def next_inputs(feeds: Values, tokens: str, chosen: Array, *, has_cache: bool) -> Values:
    """`feeds` one token later, but for the cache. A model without one reads the whole text again."""
    column, mask = chosen[:, None], mask_input(tokens)
    new: Values = {tokens: column, "token_type_ids": 0 * column}
    for name in {"position_ids", "cache_position"} & feeds.keys():
        new[name] = feeds[name].max(-1, keepdims=True) + 1
    grown = {name: value for name, value in new.items() if not has_cache} | {mask: np.ones_like(column)}
    new |= {name: np.concatenate([feeds[name], value], -1) for name, value in grown.items() if name in feeds}
    new["use_cache_branch"] = np.array([True])
    return feeds | {name: value.astype(feeds[name].dtype) for name, value in new.items() if name in feeds}
