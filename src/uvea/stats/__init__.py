"""Statistics on arrays, each with its 95% interval. No files and no plots.

Where a function takes `patients`, rows with the same value there are not treated as independent: the
interval then comes from a bootstrap over patients, fixed by `seed`. Inputs hold no missing values.
"""

from uvea.stats.calibration import calibration, calibration_curve
from uvea.stats.confusion import binary_metrics, confusion_matrix, kappas, multiclass_metrics
from uvea.stats.estimate import Estimate
from uvea.stats.means import mean, root_mean_square, standard_deviation
from uvea.stats.measurements import agreement
from uvea.stats.overlap import boundary_distances, dice, iou
from uvea.stats.proportions import ChiSquare, chi_square, effective_size, mcnemar, proportion, wilson
from uvea.stats.readers import fleiss_kappa, mean_of_readers
from uvea.stats.roc import Roc, auc, compare_auc, macro_auc, roc_curve, sensitivity_at_specificity
from uvea.stats.similarity import covered, image_similarity

__all__ = [
    "ChiSquare",
    "Estimate",
    "Roc",
    "agreement",
    "auc",
    "binary_metrics",
    "boundary_distances",
    "calibration",
    "calibration_curve",
    "chi_square",
    "compare_auc",
    "confusion_matrix",
    "covered",
    "dice",
    "effective_size",
    "fleiss_kappa",
    "image_similarity",
    "iou",
    "kappas",
    "macro_auc",
    "mcnemar",
    "mean",
    "mean_of_readers",
    "multiclass_metrics",
    "proportion",
    "roc_curve",
    "root_mean_square",
    "sensitivity_at_specificity",
    "standard_deviation",
    "wilson",
]
