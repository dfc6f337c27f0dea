"""What Hugging Face's tokenizers give, as a model's inputs. Neither library is imported."""

from collections import UserDict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import onnx_ir as ir

from onnxlab.runtime.arrays import to_array

_FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
_EXTRAS = ("token_type_ids", "offset_mapping", "special_tokens_mask", "length", "overflow_to_sample_mapping")


def from_tokenizer(sample: Any, wanted: Mapping[str, ir.Value]) -> Any:
    """Without what the model has no use for, and with a batch axis. Any other sample comes back as it is."""
    is_single = _is_encoding(sample)
    if is_single or (isinstance(sample, list) and sample and all(map(_is_encoding, sample))):
        encodings = [sample] if is_single else sample
        sample = {name: [getattr(each, field) for each in encodings] for name, field in _FIELDS.items()}
    if not isinstance(sample, Mapping) or "input_ids" not in sample or "input_ids" not in wanted:
        return sample
    kept = {name: value for name, value in sample.items() if name in wanted or not _is_spare(name, value)}
    # A `BatchEncoding` of one text holds flat lists. In a plain dict, a missing axis is more likely a mistake.
    if isinstance(sample, UserDict) and len(wanted["input_ids"].shape or ()) == 2 and _is_flat(kept["input_ids"]):
        return {name: [value] if _is_flat(value) else value for name, value in kept.items()}
    return kept


def separate_texts(inputs: Any) -> Any:
    """Texts of different lengths make no batch, so each becomes a sample. Anything else comes back as it is."""
    if isinstance(inputs, list | tuple) and inputs and all(map(_is_encoding, inputs)):
        texts = [{name: [getattr(each, field)] for name, field in _FIELDS.items()} for each in inputs]
    elif isinstance(inputs, UserDict) and isinstance(rows := inputs.get("input_ids"), list) and not _is_flat(rows):
        texts = [{name: value[row : row + 1] for name, value in inputs.items()} for row in range(len(rows))]
    else:
        return inputs
    return texts if len({len(text["input_ids"][0]) for text in texts}) > 1 else inputs


def _is_encoding(sample: Any) -> bool:
    return all(hasattr(sample, field) for field in _FIELDS.values())


def _is_flat(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, int) for item in value)


def _is_spare(name: str, value: Any) -> bool:
    if name == "attention_mask":
        with suppress(ValueError):  # A model without a mask would read the padding as text.
            return bool(to_array(value).all())
    return name in _EXTRAS
