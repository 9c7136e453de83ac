"""How figures are named and rounded for people."""

import math

from uvea.stats import Estimate

TITLES = {
    "diagnostic": "Diagnostic accuracy",
    "agreement": "Agreement",
    "proportions": "Proportions",
    "segmentation": "Segmentation",
    "landmarks": "Landmark error",
    "images": "Image similarity",
}
_ACRONYMS = {"auc", "ppv", "npv", "f1", "mcc", "icc", "rmse", "mae", "mse", "ssim", "psnr"}
_NAMES = {
    "agreement": "Exact agreement",
    "best_cutoff": "Best cut-off (Youden)",
    "best_cutoff_sensitivity": "Sensitivity at best cut-off",
    "best_cutoff_specificity": "Specificity at best cut-off",
    "bias": "Bias (measured - reference)",
    "brier": "Brier score",
    "hausdorff95": "Hausdorff distance, 95th percentile",
    "iou": "IoU",
    "kappa_linear": "Kappa, linear weights",
    "kappa_quadratic": "Kappa, quadratic weights",
    "loa_low": "Lower limit of agreement",
    "loa_high": "Upper limit of agreement",
    "overlap": "Share of image compared",
    "pearson": "Pearson's r",
    "sensitivity_at_specificity": "Sensitivity at fixed specificity",
}
_ENDINGS = {"px": " (px)", "mm": " (mm)", "db": " (dB)", "other": ", other test", "difference": " difference"}


def label(part: str, metric: str) -> str:
    stem, _, ending = metric.rpartition("_")
    if ending in _ENDINGS:
        return label(part, stem) + _ENDINGS[ending]
    name = (
        metric.upper() if metric in _ACRONYMS else _NAMES.get(metric, metric.replace("_", " ").capitalize())
    )
    return f"{part}: {name}" if part else name


def rounded(estimate: Estimate) -> tuple[str, str]:
    """The value, and its interval or why it has none: to three decimals, or more for small quantities."""
    if estimate.value is None:
        return "undefined", estimate.reason
    size = max(abs(x) for x in (estimate.value, estimate.low, estimate.high) if x is not None)
    decimals = 1 if size >= 100 else max(3, 1 - math.floor(math.log10(size))) if size > 1e-9 else 3

    def digits(number: float) -> str:
        return f"{number * (1 + 1e-12):z.{decimals}f}"  # halves round up, as journals print them

    if estimate.low is None or estimate.high is None:
        return digits(estimate.value), estimate.reason
    return digits(estimate.value), f"{digits(estimate.low)} to {digits(estimate.high)}"


def p_value(p: float | None) -> str:
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
