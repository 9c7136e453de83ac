"""The two sets of an audit, read alike."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uvea.errors import UveaError
from uvea.images import ImageError, read_image
from uvea.images.margins import Content
from uvea.images.read import DECODE_SIDE_PX
from uvea.modality import is_flat_artwork
from uvea.models import Model, shared_models
from uvea.synthesis.copies import Evidence, evidence, steady_content
from uvea.synthesis.crops import SCANS, angle_crops, modality_of
from uvea.synthesis.features import features
from uvea.tables.manifest import list_images
from uvea.training.crop_set import stated_marks

MAX_IMAGES = 50_000
_MOST_COMPARED, _MOST_SIZED = 2000, 20
_READ_PX = 256


@dataclass(frozen=True, eq=False)
class Seen:
    """One picture: a file, or one of a scan's angles."""

    row: int
    part: int
    evidence: Evidence = field(repr=False)
    features: np.ndarray | None = field(repr=False)  # of a sample of a large set
    uncut: bool  # the whole of a scan whose angles stand for it, but which could be copied too


@dataclass(frozen=True, eq=False)
class ImageSet:
    rows: pd.DataFrame
    cut: bool  # into angles
    side_px: int  # features are taken at the size of the coarser set
    models: dict[str, Model]

    def see(self, row: Any) -> list[Seen] | ImageError:
        """A mask that lies among a folder's images gives nothing."""
        try:
            contents = self._contents(row)
        except ImageError as error:
            return error
        seen = []
        for part, each in enumerate(contents):
            uncut = self.cut and part == 0
            seen.append(
                Seen(row.Index, part, evidence(each), None if uncut else self._features(row, each), uncut)
            )
        return seen

    def view(self, row: int, part: int, size_px: int) -> np.ndarray:
        return self._contents(next(self.rows.loc[[row]].itertuples()))[part].view(size_px)

    def _contents(self, row: Any) -> list[Content]:
        image = read_image(row.file, min_side_px=DECODE_SIDE_PX if self.cut else _READ_PX)
        if row.unlisted and is_flat_artwork(image.pixels):
            return []
        pictures = [image.pixels]
        if self.cut:
            crops = angle_crops(self.models["anterior"], image, _READ_PX, stated_marks(row, image), False)
            pictures += [np.repeat(crop.pixels, 3, axis=2) for crop in crops]
        return list(map(steady_content, pictures))

    def _features(self, row: Any, content: Content) -> np.ndarray | None:
        return (
            features(self.models["modality"], content.view(self.side_px))
            if row.Index in self._sample
            else None
        )

    @cached_property
    def _sample(self) -> set[int]:
        return set(np.random.default_rng(0).permutation(len(self.rows))[:_MOST_COMPARED].tolist())


def open_sets(
    real: str | os.PathLike[str], synthetic: str | os.PathLike[str]
) -> tuple[ImageSet, ImageSet, str]:
    """Both, and what they show. Whole real scans are cut into angles if the synthetic images are square."""
    models = shared_models(("modality", "anterior"), ())
    tables = _listed(real), _listed(synthetic)
    sizes = [_sizes_px(rows, source) for rows, source in zip(tables, (real, synthetic), strict=True)]
    modality = modality_of(tables[0].loc[sizes[0].index], models["modality"])
    square = [(size["width"] / size["height"] - 1).abs().median() < 0.05 for size in sizes]
    side_px = int(min(models["modality"].settings["size_px"], *(size.max(axis=1).median() for size in sizes)))
    cut = modality in SCANS and square == [False, True]
    return ImageSet(tables[0], cut, side_px, models), ImageSet(tables[1], False, side_px, models), modality


def _listed(source: str | os.PathLike[str]) -> pd.DataFrame:
    rows = list_images([source]).drop_duplicates("file", ignore_index=True)
    if len(rows) > MAX_IMAGES:
        raise UveaError(
            f"{source}: {len(rows):,} images are past the limit of {MAX_IMAGES:,}. Audit it in parts."
        )
    patient = rows.get("patient", rows["file"]).astype(object).fillna(rows["file"])
    return rows.assign(patient=patient, mask=rows.get("mask"), unlisted=Path(source).is_dir())


def _sizes_px(rows: pd.DataFrame, source: str | os.PathLike[str]) -> pd.DataFrame:
    """Of a few pictures."""
    sizes = {}
    for number, file in rows["file"].sample(frac=1, random_state=0)[: 10 * _MOST_SIZED].items():
        with suppress(ImageError):
            if not is_flat_artwork((image := read_image(file, min_side_px=_READ_PX)).pixels):
                sizes[number] = image.size_px
        if len(sizes) == _MOST_SIZED:
            break
    if not sizes:
        raise UveaError(f"{source}: has no picture that can be read, or only blank ones. Check the paths.")
    return pd.DataFrame(list(sizes.values()), list(sizes), ["width", "height"])
