"""Accuracy and coverage on real photographs that the models did not train on.

    python benchmarks/accuracy.py DATA                               # every table, bundled models
    python benchmarks/accuracy.py DATA disc --model DIR --sets drishti_field

DATA holds the public sets, a folder each. Of a set that a model trained on, only the validation
patients are used; a set that it never saw is used whole, and marked "left out".
"""

import argparse
import io
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from uvea import Analyzer, Result, stats
from uvea.fundus.disc import window_round
from uvea.fundus.geometry import draw_mask, split_mask
from uvea.images import as_image, read_image, read_mask
from uvea.images.read import DECODE_SIDE_PX
from uvea.models import choose_models
from uvea.tables.manifest import read_manifest
from uvea.threads import in_threads

SETS = {
    "modality": "odir refuge_crop eyeq les_av fives_sample ridb fa_isfahan70 "
    "asoct_age56 asoct_simplemind asoct_misc ubm_misc",
    "quality": "eyeq_small eyeq les_av",
    "disc": "refuge_field refuge_crop drishti_field origa palm",
    "crops": "refuge_field",
    "side": "odir origa chase_db1",
    "glaucoma": "refuge_field refuge_crop acrima odir origa gamma hrf sjchoi86",
    "stability": "gamma",
}
TASKS = {"crops": "disc", "side": "disc", "stability": "disc"}


class Benchmark:
    """Each table's method takes a set's rows, joined to their results, and gives one line of it."""

    def __init__(self, data: Path, models: list[str]) -> None:
        self.data, self.analyzer = data, Analyzer(models)
        self.models = choose_models(("modality", "quality", "disc", "glaucoma"), models)
        self.result = cache(lambda file: self.analyzer(read_image(file, min_side_px=DECODE_SIDE_PX)))

    def lines(self, table: str, names: list[str]) -> Iterator[dict[str, object]]:
        stages = self.models[TASKS.get(table, table)].card.stages
        seen = {source["name"] for stage in stages for source in stage["data"]}
        for name in names:
            rows = read_manifest(self.data / name / "index.csv")
            rows = rows[rows["split"] == "val"] if name in seen else rows
            results = list(in_threads(self.result, rows["file"]))
            rows = rows.assign(result=results, answered=[result.status == "ok" for result in results])
            held_out = "validation" if name in seen else "left out"
            yield {"set": name, "held out": held_out, "images": len(rows)} | getattr(self, table)(rows)

    def modality(self, rows: pd.DataFrame) -> dict[str, object]:
        return {"right": f"{np.mean(column(rows, 'modality') == rows.get('modality', 'fundus')):.1%}"}

    def quality(self, rows: pd.DataFrame) -> dict[str, object]:
        p_reject = 1 - column(rows, "p_gradable").astype(float)
        known = p_reject.notna()
        line = {"answered": f"{known.mean():.1%}", "rejected": f"{np.mean(p_reject > 0.5):.1%}"}
        if "quality" not in rows:
            return line
        auc = stats.auc(rows["quality"][known] == "reject", p_reject[known], patients=rows["patient"][known])
        accuracy = np.mean(column(rows, "quality") == rows["quality"])
        return line | {"AUC, reject": f"{auc}", "three grades right": f"{accuracy:.3f}"}

    def disc(self, rows: pd.DataFrame) -> dict[str, object]:
        return self._outlines(rows.assign(mask=rows["mask"].map(read_mask)))

    def crops(self, rows: pd.DataFrame) -> dict[str, object]:
        """The same for tight crops of 256 px round each disc."""

        def cropped(row: tuple) -> tuple[Result, np.ndarray]:
            mask = read_mask(row.mask)
            window = window_round(np.argwhere(mask)[:, ::-1]).scaled(1.4)
            return self.analyzer(as_image(window.cut(read_image(row.file).pixels, 256))), window.cut(
                mask, 256
            )

        results, masks = zip(*in_threads(cropped, rows.itertuples()), strict=True)
        answered = [result.status == "ok" for result in results]
        return self._outlines(pd.DataFrame({"result": results, "mask": masks, "answered": answered}))

    def _outlines(self, rows: pd.DataFrame) -> dict[str, object]:
        scores = pd.DataFrame(
            [outline_scores(row.result, row.mask) for row in rows[rows["answered"]].itertuples()]
        )
        line = {"answered": f"{rows['answered'].mean():.1%}", "disc Dice": f"{scores['disc'].mean():.3f}"}
        if "error" not in scores:
            return line
        error = scores["error"]
        return line | {
            "cup Dice": f"{scores['cup'].mean():.3f}",
            "VCDR error": f"{error.abs().mean():.3f}",
            "offset": f"{error.mean():+.3f}",
            "error without it": f"{(error - error.mean()).abs().mean():.3f}",
            "within 1.96 SD": f"{((error - error.mean()).abs() < 1.96 * scores['sd']).mean():.0%}",
        }

    def side(self, rows: pd.DataFrame) -> dict[str, object]:
        eye = column(rows, "eye").dropna()
        return {
            "answered": f"{len(eye) / len(rows):.1%}",
            "right": f"{np.mean(eye == rows['eye'][eye.index]):.1%}",
        }

    def glaucoma(self, rows: pd.DataFrame) -> dict[str, object]:
        line = {"answered": f"{rows['answered'].mean():.1%}"}
        rows = rows[rows["answered"] & rows["glaucoma"].notna()]
        ill, risk = rows["glaucoma"] == 1, column(rows, "risk")
        line["AUC"] = f"{stats.auc(ill, column(rows, 'p_glaucoma'), patients=rows['patient'])}"
        line["AUC of VCDR"] = f"{stats.auc(ill, column(rows, 'vcdr')).value:.3f}"
        for name, group in (("glaucoma", ill), ("healthy", ~ill)):
            line[f"{name}: low, high"] = ", ".join(
                f"{np.mean(risk[group] == band):.0%}" for band in ("low", "high")
            )
        return line

    def stability(self, rows: pd.DataFrame) -> dict[str, object]:
        def changes(row: tuple) -> dict[str, float]:
            copies = altered(read_image(row.file).pixels)
            return {
                name: abs((self.analyzer(as_image(x)).vcdr or np.inf) - row.result.vcdr)
                for name, x in copies.items()
            }

        table = pd.DataFrame(in_threads(changes, rows[rows["answered"]].head(40).itertuples()))
        return {"images": len(table)} | {name: f"{x.mean():.3f}, {x.max():.3f}" for name, x in table.items()}


def column(rows: pd.DataFrame, name: str) -> pd.Series:
    return rows["result"].map(lambda result: getattr(result, name))


def outline_scores(result: Result, mask: np.ndarray) -> dict[str, float]:
    disc, cup = split_mask(mask)
    drawn_disc, drawn_cup = split_mask(
        draw_mask(result.disc_outline_px, result.cup_outline_px, mask.shape[::-1])
    )
    scores = {"disc": stats.dice(disc, drawn_disc)}
    if cup.any():
        vcdr = cup.any(axis=1).sum() / disc.any(axis=1).sum()
        scores |= {"cup": stats.dice(cup, drawn_cup), "error": result.vcdr - vcdr, "sd": result.vcdr_sd}
    return scores


def altered(pixels: np.ndarray) -> dict[str, np.ndarray]:
    """Copies that should measure the same. The table gives the mean and the largest change in VCDR."""
    jpeg, padding = io.BytesIO(), ((51, 203), (310, 77), (0, 0))
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=75)
    return {
        "black margin": np.pad(pixels, padding),
        "white margin": np.pad(pixels, padding, constant_values=255),
        "mirror": pixels[:, ::-1],
        "half size": cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
        "JPEG 75": np.asarray(Image.open(jpeg)),
        "grey": cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", help=f"any of: {', '.join(SETS)}")
    parser.add_argument("--model", action="append", default=[])
    parser.add_argument("--sets", nargs="+")
    options = parser.parse_args()
    cv2.setNumThreads(0)
    benchmark = Benchmark(options.data, options.model)
    for table in options.tables or SETS:
        lines = pd.DataFrame(benchmark.lines(table, options.sets or SETS[table].split())).fillna("")
        print(f"\n{table}\n{lines.to_markdown(index=False, disable_numparse=True)}", flush=True)


if __name__ == "__main__":
    main()
