"""Two pictures in, one registration out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from uvea.errors import UveaError
from uvea.images import EyeImage, ImageError
from uvea.images.read import DECODE_SIDE_PX, ImageSource, load_image
from uvea.models import shared_models
from uvea.registration import akaze, curved
from uvea.registration.change import Change, Nerve, disc_change, find_nerve
from uvea.registration.refine import MIN_ANCHORS
from uvea.registration.result import FIGURES, Registration, Transform
from uvea.registration.retina import MAP_PX, Retina, read_retina
from uvea.registration.search import find_patterns

# The size of each method's vessel maps, how it describes one, and how it aligns two.
METHODS: dict[str, tuple[int, Any, Any]] = {
    "curved": (MAP_PX, find_patterns, curved.align),
    "akaze": (akaze.AKAZE_MAP_PX, akaze.find_keypoints, akaze.align),
}
_ROLES = ("fixed", "moving")


@dataclass(frozen=True, eq=False)
class Features:
    """What is found once in a picture, for every pair that it is in."""

    retina: Retina
    description: Any = field(repr=False)  # the method's own
    nerve: Nerve | str | None = None  # None until it is needed


class Registrar:
    """Holds the models between pairs. `models` replace the bundled `vessels` or `disc`."""

    def __init__(self, method: str = "curved", models: Sequence[str | Path] = ()) -> None:
        if method not in METHODS:
            raise UveaError(f"There is no method '{method}'. Choose from: {', '.join(METHODS)}.")
        self._map_px, self._describe, self._align = METHODS[method]
        self.models = shared_models(("vessels", "disc"), models)

    def features(self, source: ImageSource, with_nerve: bool = False) -> Features:
        image = load_image(source, DECODE_SIDE_PX)
        retina = read_retina(image, self.models["vessels"], self._map_px)
        return Features(retina, self._describe(retina), self._nerve(image, retina) if with_nerve else None)

    def __call__(
        self, fixed: ImageSource, moving: ImageSource, known: Sequence[Features | None] = (None, None)
    ) -> Registration:
        """`known` are the features of each picture, if they have been found."""
        sources, found = (fixed, moving), []
        for role, source, features in zip(_ROLES, sources, known, strict=True):
            try:
                found.append(features or self.features(source))
            except ImageError as error:
                return Registration(reason=f"the {role} picture: {error.reason}", unreadable=True)
        for role, features in zip(_ROLES, found, strict=True):
            if len(features.retina.anchors) < MIN_ANCHORS:
                return Registration(
                    reason=f"no vessels show in the {role} picture: use a sharp one of the retina"
                )
        ours, theirs = (features.retina for features in found)
        alignment = self._align(ours, found[0].description, theirs, found[1].description)
        figures = {name: value for name, value in alignment.figures.items() if name in FIGURES}
        if alignment.reason:
            return Registration(reason=alignment.reason, **figures)

        @cache
        def images() -> tuple[EyeImage, EyeImage]:
            return load_image(fixed), load_image(moving)

        def measure_change(transform: Transform) -> Change:
            first, second = (
                features.nerve or self._nerve(load_image(source, DECODE_SIDE_PX), features.retina)
                for source, features in zip(sources, found, strict=True)
            )
            return disc_change(images(), (first, second), transform.to_fixed, transform.to_moving)

        transform = Transform(
            alignment.mapping.inverse(alignment.region).between(theirs.square, ours.square),
            alignment.mapping.between(ours.square, theirs.square),
            ours.size_px,
            theirs.size_px,
        )
        return Registration(transform=transform, images=images, measure_change=measure_change, **figures)

    def _nerve(self, image: EyeImage, retina: Retina) -> Nerve | str:
        return (
            "an angiogram, the cup cannot be read"
            if retina.angiogram
            else find_nerve(image, self.models["disc"])
        )


def register(
    fixed: ImageSource, moving: ImageSource, *, method: str = "curved", models: Sequence[str | Path] = ()
) -> Registration:
    """Align two photographs or angiograms of one retina, each a path or an array.

        fit = uvea.register("2024.jpg", "2026.jpg")
        if fit.ok:
            print(fit.apply([[812, 640]]), fit.change.vcdr_change)

    Different eyes, a doubtful fit or a damaged file give `ok = False` and a `reason`, not an exception.
    `method` is "curved", or "akaze" as published.
    """
    return Registrar(method, models)(fixed, moving)


def transform_between(fixed: EyeImage, moving: EyeImage, saved: object) -> Transform | str:
    """A manifest row's transform: the `saved` file if it names one, else found now. Or why there is none."""
    if not isinstance(saved, str):
        fit = register(fixed, moving)
        return fit.transform or fit.reason
    transform = Transform.load(saved)
    if (transform.fixed_size_px, transform.moving_size_px) != (fixed.size_px, moving.size_px):
        raise UveaError(
            f"{saved}: made for pictures of other sizes than {moving.file} and its pair. Register them again."
        )
    return transform
