"""Published models, and inputs for them. The benchmarks use them too."""

from functools import cache

import numpy as np

import onnxlab as ol
from tests.support.needs import missing

ADDRESSES = {
    "minilm": "hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx",
    "kokoro": "hf://onnx-community/Kokoro-82M-v1.0-ONNX/onnx/model.onnx",
    "piper": "hf://rhasspy/piper-voices/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
}
INT8_MINILM = "hf://Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx"


def published(name):
    try:
        return ol.load(ADDRESSES[name])
    except ol.LoadError as error:
        if not str(error).startswith("Cannot download"):
            raise
        missing(str(error))


@cache
def reach(name):
    published(name)


def inputs_of(name, seed=0):
    rng = np.random.default_rng(seed)
    if name == "minilm":
        mask = np.tile(np.arange(128) < 100, (8, 1)).astype(np.int64)
        return {"input_ids": rng.integers(1000, 20000, (8, 128)), "attention_mask": mask, "token_type_ids": 0 * mask}
    if name == "kokoro":
        return {
            "input_ids": np.array([[0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 54, 46, 0]]),
            "style": rng.normal(0, 0.1, (1, 256)).astype(np.float32),
            "speed": np.ones(1, np.float32),
        }
    return {
        "input": np.array([[1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2]]),
        "input_lengths": np.array([15]),
        "scales": np.array([0, 1, 0], np.float32),  # No noise.
    }


def other_inputs(name, seed):
    """Other tokens, up to 16 times as many as in the first sample for Piper, and 3 times for Kokoro."""
    inputs, rng = inputs_of(name, seed), np.random.default_rng(seed)
    if seed and name == "piper":
        ids = np.zeros(2 * rng.choice([6, 6, 15, 30, 60, 120]) + 3, np.int64)
        ids[0], ids[2:-1:2], ids[-1] = 1, rng.integers(14, 60, len(ids) // 2 - 1), 2  # Pads lie between them.
        inputs |= {"input": ids[None], "input_lengths": np.array([len(ids)])}
    if seed and name == "kokoro":  # With another voice too.
        inputs["input_ids"] = np.pad(rng.integers(43, 140, rng.choice([12, 12, 24, 40])), 1)[None]
    return inputs
