"""Translation: the bundled `portable` on cameras that it has not seen, rival methods, and speed.

python benchmarks/translation.py DATA unseen -o WORK     GAMMA and HRF, which no fundus model trained on
python benchmarks/translation.py DATA methods -o WORK    each method, and fine-tuning, for --minutes each
python benchmarks/translation.py DATA unpaired -o WORK   CycleGAN between REFUGE's two real cameras
python benchmarks/translation.py DATA speed

Models that are already in WORK are kept.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from memory import peak_mb
from PIL import Image

import uvea
from uvea import stats
from uvea.evaluation.cameras import camera_experiment
from uvea.images import read_image
from uvea.images.margins import find_content
from uvea.models import Model
from uvea.simulation.camera_set import write_shots
from uvea.stats.distributions import kid
from uvea.synthesis.features import features, standardised
from uvea.tables.manifest import read_manifest
from uvea.training import METHODS, train
from uvea.translation.generate import generate
from uvea.translation.translator import Translation

SHOWN = (
    "psnr_db ssim disc_psnr_db answered withheld vcdr_bias vcdr_pearson vcdr_icc risk_kappa_linear "
    "false_positives false_negatives high_turned_low"
)
PEAK_MEMORY = """
import sys, uvea
assert uvea.translate("portable", sys.argv[1]).png()
"""


def other_formulas(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A portable camera that shares no code with `uvea simulate camera`, and never looks for the disc."""
    width = max(find_content(pixels).pixels.shape)
    y, x = np.indices(pixels.shape[:2])
    lit = pixels.max(axis=2, keepdims=True) > 12
    light = cv2.GaussianBlur((pixels / 255) ** 2.2, (0, 0), rng.uniform(0.0012, 0.0025) * width)
    highlights = np.maximum(light - np.quantile(light[lit[..., 0]], 0.93, axis=0), 0)
    light = light * rng.uniform(1.2, 1.9) + rng.uniform(0.5, 1.5) * cv2.GaussianBlur(
        highlights, (0, 0), width / 50
    )
    light *= np.cos(np.hypot(x - x.mean(), y - y.mean()) / width * rng.uniform(1, 1.4))[..., None] ** 4
    light = light * np.multiply([0.9, 1.1, 1.35], rng.uniform(0.9, 1.1, 3)) + 0.01
    shot = (rng.poisson(1500 * light) / 1500).clip(0, 1) ** (1 / 2.2)
    return (255 * shot * lit).astype(np.uint8)


def show(title: str, figures: dict[str, stats.Estimate]) -> None:
    known = {name: figures[name].value for name in SHOWN.split() if name in figures}
    print(f"{title}:", ", ".join(f"{name} {value:.3f}" for name, value in known.items() if value is not None))


def experiment(title: str, pairs: Path, out: Path, **options: object) -> None:
    figures = camera_experiment(pairs, out, every_patient=True, **options).figures
    for stage in ("before", "after"):
        show(f"{title}, {stage}", figures[stage])


def trained(task: str, manifests: list[Path], out: Path, **options: object) -> Path:
    if not (out / "card.json").exists():
        train(task, manifests, out, **options)
    return out


def unseen(data: Path, options: argparse.Namespace) -> None:
    sets = [data / name / "index.csv" for name in ("gamma", "hrf")]
    shots = write_shots(sets, options.out / "simulator", seed=999, cameras=1000)
    experiment(
        "A new simulated camera for each", shots, options.out / "simulator-report", model=options.model
    )
    (folder := options.out / "formulas").mkdir(exist_ok=True)
    rows = pd.concat(map(read_manifest, sets), ignore_index=True).rename(columns={"file": "fixed"})
    rows["moving"] = [f"{number}.jpg" for number in rows.index]
    for row in rows.itertuples():
        shot = other_formulas(read_image(row.fixed).pixels, np.random.default_rng(row.Index))
        Image.fromarray(shot).save(folder / row.moving, quality=88)
    rows[["fixed", "moving"]].to_csv(folder / "index.csv", index=False)
    experiment("Other formulas", folder / "index.csv", options.out / "formulas-report", model=options.model)


def methods(data: Path, options: argparse.Namespace) -> None:
    """One simulated camera: trained on ORIGA and REFUGE, and tested on GAMMA."""
    work, camera = options.out, {"seed": 1, "size_px": 512}
    taught = write_shots(
        [data / "origa/index.csv", data / "refuge_field/index.csv"], work / "one", count=400, **camera
    )
    tested = write_shots([data / "gamma/index.csv"], work / "one_gamma", **camera)
    for method in options.methods:
        model = trained(
            "translation", [taught], work / f"one_{method}", method=method, minutes=options.minutes
        )
        experiment(
            f"{method}, {Model(model).card.training['steps']} steps",
            tested,
            work / f"{method}-report",
            model=model,
        )
    disc = trained("disc", [taught], work / "one_disc", start_from="disc", minutes=options.minutes)
    rows = read_manifest(tested)
    results = [
        (uvea.analyze(row.fixed), uvea.analyze(row.moving, models=[disc])) for row in rows.itertuples()
    ]
    both = [(ours, theirs) for ours, theirs in results if ours.risk and theirs.risk]
    vcdr = stats.agreement(*zip(*((ours.vcdr, theirs.vcdr) for ours, theirs in both), strict=True))
    risks = np.array([[["low", "medium", "high"].index(each.risk) for each in pair] for pair in both])
    figures = {f"vcdr_{name}": each for name, each in vcdr.items()}
    figures["risk_kappa_linear"] = stats.kappas(*risks.T, 3)["kappa_linear"]
    figures["answered"] = stats.proportion([bool(theirs.risk) for ours, theirs in results if ours.risk])
    figures["false_positives"] = stats.proportion(risks[risks[:, 0] == 0, 1] > 0)
    figures["false_negatives"] = stats.proportion(risks[risks[:, 0] > 0, 1] == 0)
    show("The disc model, fine-tuned", figures)


def unpaired(data: Path, options: argparse.Namespace) -> None:
    rows = read_manifest(data / "refuge_crop/index.csv")
    source, target = sorted(rows["camera"].unique())
    sides = {
        side: rows["file"].where(rows["camera"] == name)
        for side, name in (("moving", source), ("fixed", target))
    }
    options.out.mkdir(exist_ok=True)
    rows[["patient", "split"]].assign(**sides).to_csv(manifest := options.out / "refuge.csv", index=False)
    model = trained(
        "translation",
        [manifest],
        options.out / "refuge",
        method="cyclegan",
        size_px=160,
        minutes=options.minutes,
    )
    given, wanted = (rows[(rows["split"] == "val") & (rows["camera"] == name)] for name in (source, target))
    made = [uvea.translate(model, file) for file in given["file"]]
    print(f"{source} to {target}: {sum(each.status == 'ok' for each in made)} of {len(made)} pass the check")
    pixels = [read_image(file).pixels for file in given["file"]]
    sets = {"before": pixels, "after": [generate(Model(model), each, find_content(each)) for each in pixels]}
    judge = Model("modality")
    real = np.array([features(judge, read_image(file).pixels) for file in wanted["file"]])
    for stage, pictures in sets.items():
        distance = kid(*standardised(real, np.array([features(judge, each) for each in pictures])))
        error = (
            pd.Series([uvea.analyze(each).vcdr for each in pictures], given.index, float) - given["vcdr"]
        ).abs()
        print(
            f"  {stage}: KID to the other camera {distance}; VCDR error {error.mean():.3f} of {error.count()}"
        )


def published_generator() -> Callable:
    """pix2pixHD's at 1024 px: a global network of nine blocks of 1024 channels, and one local enhancer."""
    import torch
    from torch import nn

    def layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
        return nn.Sequential(
            nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), nn.InstanceNorm2d(outputs), nn.ReLU()
        )

    def up(width: int) -> nn.Module:
        return nn.Sequential(
            nn.ConvTranspose2d(width, width // 2, 3, 2, 1, 1), nn.InstanceNorm2d(width // 2), nn.ReLU()
        )

    def through(blocks: list[nn.Module], x: torch.Tensor) -> torch.Tensor:
        for block in blocks:
            x = x + block(x)
        return x

    down = nn.Sequential(
        nn.AvgPool2d(2), layer(3, 64, 7), *(layer(64 << n, 128 << n, 3, 2) for n in range(4))
    )
    coarse, fine = (
        [nn.Sequential(layer(w, w), layer(w, w)[:2]) for _ in range(n)] for w, n in ((1024, 9), (64, 3))
    )
    rise, local = (
        nn.Sequential(*(up(1024 >> n) for n in range(4))),
        nn.Sequential(layer(3, 32, 7), layer(32, 64, 3, 2)),
    )
    draw = nn.Sequential(up(64), nn.Conv2d(32, 3, 7, padding=3), nn.Tanh())
    torch.set_num_threads(1)
    return torch.no_grad()(
        lambda x: draw(through(fine, local(x := torch.from_numpy(x)) + rise(through(coarse, down(x)))))
    )


def speed(data: Path, options: argparse.Namespace) -> None:
    def seconds(work: Callable, inputs: list) -> float:
        started = time.process_time()
        for each in inputs:
            work(each)
        return (time.process_time() - started) / len(inputs)

    def saved(made: Translation) -> bytes | None:
        return made.png() if made.status == "ok" else None

    files = read_manifest(data / "fire/index.csv")["fixed"].unique()[:12].tolist()
    pictures = [read_image(file).pixels for file in files]
    uvea.translate("portable", files[0])
    model = Model("portable")
    ours = {
        "From the file, with the check": seconds(lambda file: uvea.translate("portable", file), files),
        "And saved as PNG": seconds(lambda file: saved(uvea.translate("portable", file)), files),
        "The generator alone": seconds(lambda each: generate(model, each, find_content(each)), pictures * 2),
    }
    theirs = seconds(published_generator(), [pictures[0].transpose(2, 0, 1)[None] / np.float32(255)])
    for name, taken in ours.items():
        print(f"{name}: {taken:.3f} s, against full-size pix2pixHD's {theirs:.1f} s: {theirs / taken:.0f}x")
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(pictures[0]).resize((4900, 4900)).save(large := f"{folder}/large.jpg")
        print(f"24 megapixels: {peak_mb(PEAK_MEMORY, large)} MB")


def main() -> None:
    parts = {each.__name__: each for each in (unseen, methods, unpaired, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("-o", "--out", type=Path, default=Path("work"))
    parser.add_argument("--model", default="portable")
    parser.add_argument("--methods", nargs="*", default=list(METHODS["translation"]))
    parser.add_argument("--minutes", type=float, default=3.5)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    parts[options.part](options.data, options)


if __name__ == "__main__":
    main()
