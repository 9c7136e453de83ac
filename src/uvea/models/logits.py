"""From networks' raw outputs to probabilities, without the cost of importing SciPy."""

import numpy as np


def sigmoid(logits: np.ndarray | float) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(np.asarray(logits) / 2)


def softmax(logits: np.ndarray) -> np.ndarray:
    """Over the last axis."""
    weights = np.exp(logits.astype(float) - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def with_mirror(view: np.ndarray) -> np.ndarray:
    """A batch of a view and its mirror image. Their mean answer is the same for left and right eyes."""
    return np.stack([view, view[:, ::-1]])
