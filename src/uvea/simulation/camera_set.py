"""Pairs of real photographs and their simulated portable shots on disk, with a manifest."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from uvea.csv_text import csv_bytes
from uvea.errors import UveaError
from uvea.fundus.disc import locate_disc
from uvea.images import ImageError, read_image, read_mask
from uvea.images.encode import png
from uvea.images.margins import find_content
from uvea.images.window import Window
from uvea.modality import why_no_retina
from uvea.models import Model, shared_models
from uvea.output_folder import INDEX, Progress, check_count_and_seed, output_folder
from uvea.registration.mapping import SAME
from uvea.registration.result import Transform
from uvea.registration.warp import field_mask
from uvea.simulation.camera import Camera, develop, frame_shot
from uvea.tables.manifest import list_images
from uvea.threads import in_threads

_SIZES_PX = range(128, 4097)
_DEFAULT_MOST_PX = 1024
_KEPT = ("patient", "split", "eye", "glaucoma")
_LABELS = ("mask", "vessels")


def write_shots(
    inputs: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    count: int | None = None,
    seed: int = 0,
    cameras: int = 1,
    size_px: int | None = None,
    pose: bool = True,
    repeats: bool = False,
    progress: Progress = lambda done, total: None,
    left_out: Callable[[ImageError], None] = lambda error: None,
) -> Path:
    """Write `images/`, `transforms/` and `index.csv` in `out`, and return the path of that manifest.

    Args:
        inputs: Photographs, folders or manifests. With none, scikit-image's one photograph.
        count: How many shots; by default one of each photograph.
        cameras: How many different cameras take turns. The seed decides what each is like.
        size_px: The width of a shot; by default that of the photograph's field, up to 1024.
        pose: Give each shot another pose and field. Without it, a shot has the photograph's own pixels.
        repeats: Pair each shot with another photograph of the same patient and eye, as a clinic would.
        left_out: Called for each input that cannot be read, or shows no retina.
    """
    if cameras < 1 or (size_px is not None and (size_px not in _SIZES_PX or not pose)):
        raise UveaError(
            "--cameras must be 1 or more, and --size from 128 to 4096. --no-pose keeps each size."
        )
    photographs = _photographs(inputs, repeats).to_dict("records")
    count = len(photographs) if count is None else count
    check_count_and_seed(count, seed)
    order = np.arange(len(photographs))
    if count < len(order):
        order = np.sort(np.random.default_rng(seed).permutation(order)[:count])
    models = shared_models(("modality", "disc"), ())
    names = [f"portable-{seed}-{number:05d}" for number in range(1, count + 1)]

    def shoot(number: int) -> tuple[dict[str, Any], dict[str, bytes]] | ImageError:
        camera = Camera.random(np.random.default_rng([seed, number % cameras]))
        rng = np.random.default_rng([seed, number, 1])
        source = photographs[order[number % len(order)]]
        try:
            row, files = _shoot(source, names[number], models, camera, rng, size_px, pose)
        except ImageError as error:
            return error
        return row | {"camera": number % cameras + 1}, files

    rows = []
    with output_folder(out, "simulate") as folder:
        files = (_file(kind, name) for name in names for kind in ("images", "transforms", *_LABELS))
        folder.claim([INDEX, *files], [*map(os.fsdecode, inputs), *(row["moving"] for row in photographs)])
        for done, shot in enumerate(in_threads(shoot, range(count)), 1):
            if isinstance(shot, ImageError):
                left_out(shot)
            else:
                rows.append(shot[0])
                for name, content in shot[1].items():
                    folder.write(name, content)
            progress(done, count)
        if not rows:
            raise UveaError(f"{', '.join(map(str, inputs))}: no photograph of the retina can be read there.")
        folder.write(INDEX, csv_bytes(list(dict.fromkeys(name for row in rows for name in row)), rows))
    return Path(out, INDEX)


def _file(kind: str, name: str) -> str:
    return f"{kind}/{name}.{'json' if kind == 'transforms' else 'png'}"


def _photographs(inputs: Sequence[str | os.PathLike[str]], repeats: bool) -> pd.DataFrame:
    """`moving` is the photograph to spoil, and `fixed` the one to pair it with."""
    if not inputs:
        import skimage.data

        inputs = [Path(skimage.data.__file__).with_name("retina.jpg")]  # by Mikael Häggström, CC0
    rows = list_images(inputs, pairs=True).reindex(columns=["file", "moving", "fixed", *_KEPT, *_LABELS])
    rows["moving"] = rows["moving"].astype(object).fillna(rows["file"]).map(os.path.abspath, "ignore")
    rows = rows.dropna(subset="moving")
    other = rows["moving"]
    if repeats:
        eyes = rows.dropna(subset="patient").groupby(["patient", "eye"], dropna=False)["moving"]
        other = eyes.transform(lambda files: np.roll(files.to_numpy(), 1)).where(
            lambda f: f != rows["moving"][f.index]
        )
    rows["fixed"] = rows["fixed"].astype(object).fillna(other)
    if (rows := rows.dropna(subset="fixed")).empty:
        lack = (
            "eye has two photographs. Give a manifest with a patient column"
            if repeats
            else "row names a photograph"
        )
        raise UveaError(f"{', '.join(map(str, inputs))}: no {lack}.")
    return rows.assign(patient=rows["patient"].astype(object).fillna(rows["fixed"]))


def _shoot(
    source: dict[Any, Any],
    name: str,
    models: dict[str, Model],
    camera: Camera,
    rng: Any,
    size_px: int | None,
    pose: bool,
) -> tuple[dict[str, Any], dict[str, bytes]]:
    image = read_image(source["moving"], min_side_px=(size_px or _DEFAULT_MOST_PX) if pose else None)
    content = find_content(image.pixels)
    if reason := why_no_retina(models["modality"], image, content):
        raise ImageError(source["moving"], reason, "skipped")
    disc = locate_disc(models["disc"], content)[0][0]
    if pose:
        size_px = size_px or int(np.clip(max(content.pixels.shape[:2]), _SIZES_PX[0], _DEFAULT_MOST_PX))
        pixels, lit, transform = frame_shot(image, content, size_px, camera, rng)
    else:
        pixels, lit, transform = (
            image.pixels,
            field_mask(image),
            Transform(SAME, SAME, image.size_px, image.size_px),
        )
    ends = np.array([[disc.x_px, disc.y_px], [disc.x_px + disc.side_px, disc.y_px]]) + content.origin_px
    centre, end = transform.to_moving(image.to_input_px(ends))
    shot = develop(pixels, lit, Window(centre[0], centre[1], float(np.hypot(*(end - centre)))), camera, rng)

    row = {
        "file": _file("images", name),
        "moving": _file("images", name),
        "fixed": source["fixed"],
        "transform": None,
    }
    files = {row["file"]: png(shot, "simulate camera")}
    if source["fixed"] == source["moving"]:
        row["transform"] = _file("transforms", name)
        files[row["transform"]] = transform.to_json().encode()
    for label in filter(lambda label: pd.notna(source[label]), _LABELS):
        if (mask := read_mask(source[label])).shape[::-1] != image.size_px:
            raise UveaError(f"{source[label]}: not the size of its image. Save it at the image's size.")
        at = transform.to_fixed.planes(*map(np.arange, transform.moving_size_px))
        row[label] = _file(label, name)
        files[row[label]] = png(cv2.copyTo(cv2.remap(mask, *at, cv2.INTER_NEAREST), lit))
    facts = {fact: source[fact] for fact in _KEPT if pd.notna(source[fact])}
    facts |= {"glaucoma": int(facts["glaucoma"])} if "glaucoma" in facts else {}
    return row | facts | {"modality": "fundus", "simulated": 1}, files
