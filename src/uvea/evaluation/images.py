"""Images against aligned reference images."""

from typing import Unpack

import numpy as np

from uvea import images, stats
from uvea.evaluation.cases import Cases, Options
from uvea.evaluation.per_case import FilePairs, Key, Progress, evaluate_means
from uvea.evaluation.result import Evaluation
from uvea.tables import TableSource


def evaluate_images(
    table: TableSource,
    reference: str | None = None,
    measured: str | None = None,
    *,
    whole: bool = False,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Evaluation:
    """MAE, MSE, RMSE, PSNR and SSIM inside the region that both images cover, as means over the pairs.

    Args:
        table: A CSV or xlsx file, or a DataFrame.
        reference: The column of paths to the true images: by default `reference`, or else `fixed`.
        measured: The column of paths to the images under test: by default `measured`, or else `moving`.
        whole: Compare every pixel, for scans whose background is itself black.
    """
    cases = Cases(table, [reference, measured, "reference", "measured", "fixed", "moving"], options)
    reference = reference or ("fixed" if cases.has("fixed") and not cases.has("reference") else "reference")
    measured = measured or ("moving" if cases.has("moving") and not cases.has("measured") else "measured")
    pairs = FilePairs(cases, reference, measured)

    def compare(_: int, first: np.ndarray, second: np.ndarray) -> dict[Key, float]:
        region = np.ones(first.shape[:2], bool) if whole else None
        return {
            ("", name): value for name, value in stats.image_similarity(first, second, region=region).items()
        }

    return evaluate_means(
        cases,
        pairs.score(lambda path: images.read_image(path).pixels, compare, progress),
        has_truth=pairs.has_truth,
        answered=pairs.answered,
        settings={"whole": whole},
        kind="images",
        reference=reference,
        measured=measured,
        headline=("ssim", "psnr_db", "mae"),
    )
