"""How far apart the distributions are that two sets of logits stand for."""

import numpy as np

from onnxlab.formats.arrays import Array


def kl_divergence(reference: Array, candidate: Array, axis: int = -1) -> Array:
    """In nats, for each vector of logits along `axis`. It is inf where the candidate has a NaN."""
    with np.errstate(all="ignore"):
        a, b = (_log_softmax(np.asarray(logits, np.float64), axis) for logits in (reference, candidate))
        total = np.where(np.isfinite(a), np.exp(a) * (a - b), 0).sum(axis)
    return np.where(np.isnan(total), np.inf, np.maximum(total, 0))


def _log_softmax(logits: Array, axis: int) -> Array:
    shifted = logits - logits.max(axis, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis, keepdims=True)))
