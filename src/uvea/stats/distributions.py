"""How alike two sets of feature vectors are. Each set is (cases, features)."""

import numpy as np

from uvea.stats.estimate import TOO_FEW, Z95, Estimate
from uvea.stats.proportions import proportion

_NEIGHBOURS = 3


def kid(real: np.ndarray, synthetic: np.ndarray) -> Estimate:
    """Binkowski et al.'s kernel inception distance, on any features: the unbiased MMD² of a cubic kernel.

    Unlike FID, its expectation is 0 for two samples of one distribution, however small. The interval is the
    jackknife's, to first order.
    """
    if min(len(real), len(synthetic)) < 3:
        return Estimate(reason=TOO_FEW)

    def kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        linear = (first @ second.T).astype(float) / first.shape[1] + 1
        return np.asarray(linear * linear * linear)

    across = kernel(real, synthetic)
    value = variance = 0.0
    for own, to_others in ((real, across.mean(axis=1)), (synthetic, across.mean(axis=0))):
        within = kernel(own, own)
        shares = (within.sum(axis=1) - within.diagonal()) / (len(own) - 1) - to_others
        value, variance = value + shares.mean(), variance + 4 * shares.var(ddof=1) / len(own)
    return Estimate.of(value, value - Z95 * variance**0.5, value + Z95 * variance**0.5)


def precision_and_recall(real: np.ndarray, synthetic: np.ndarray) -> dict[str, Estimate]:
    """Kynkäänniemi et al.'s: the share of each set that lies within the other's three nearest neighbours."""
    if min(len(real), len(synthetic)) <= _NEIGHBOURS:
        return dict.fromkeys(("precision", "recall"), Estimate(reason=TOO_FEW))
    across = _distances(real, synthetic)
    real_reach, synthetic_reach = (
        np.partition(_distances(x, x), _NEIGHBOURS)[:, _NEIGHBOURS] for x in (real, synthetic)
    )
    return {
        "precision": proportion((across <= real_reach[:, None]).any(axis=0)),
        "recall": proportion((across <= synthetic_reach).any(axis=1)),
    }


def diversity(real: np.ndarray, synthetic: np.ndarray) -> Estimate:
    """The mean distance between two synthetic cases over that between two real ones. Collapse nears 0."""
    if min(len(real), len(synthetic)) < 3:
        return Estimate(reason=TOO_FEW)
    ours, theirs = (_distances(x, x).sum(axis=1) / (len(x) - 1) + 1e-12 for x in (synthetic, real))
    margin = np.exp(Z95 * np.sqrt(sum(4 * x.var(ddof=1) / len(x) / x.mean() ** 2 for x in (ours, theirs))))
    ratio = ours.mean() / theirs.mean()
    return Estimate.of(ratio, ratio / margin, ratio * margin)


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = first.astype(float), second.astype(float)
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.sqrt(np.maximum(squares, 0))
