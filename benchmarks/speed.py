"""Processor time for a photograph, beside a baseline in the same run. Needs the `train` extra.

    python benchmarks/speed.py

The baseline is what research code usually runs: Inception V3 at 299 px and a U-Net on ResNet-18 at
512 px, in eager torch. Its weights are random, which costs the same. Both sides get one thread and
start from the JPEG file.
"""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2
import segmentation_models_pytorch as smp
import timm
import torch
from PIL import Image
from skimage.data import retina
from torchvision.transforms.functional import to_tensor

import uvea

SIDES_PX = (512, 1600, 4900)  # the last is 24 megapixels
ROUNDS = 7


def processor_ms(function: Callable[[Path], object], path: Path) -> float:
    started = time.process_time()
    function(path)
    return 1000 * (time.process_time() - started)


def main() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    networks = {
        299: timm.create_model("inception_v3", num_classes=3).eval(),
        512: smp.Unet("resnet18", encoder_weights=None, classes=3).eval(),
    }

    @torch.inference_mode()
    def baseline(path: Path) -> None:
        picture = Image.open(path).convert("RGB")
        for side_px, network in networks.items():
            network(to_tensor(picture.resize((side_px, side_px)))[None])

    print("| photograph | uvea, ms | baseline, ms | ratio |\n|---|---|---|---|")
    with TemporaryDirectory() as folder:
        for side_px in SIDES_PX:
            path = Path(folder, f"{side_px}.jpg")
            Image.fromarray(retina()).resize((side_px, side_px)).save(path, quality=92)
            if (result := uvea.analyze(path)).status != "ok":
                raise SystemExit(f"Not measured, so not comparable: {result.reason}")
            rounds = [(processor_ms(uvea.analyze, path), processor_ms(baseline, path)) for _ in range(ROUNDS)]
            ours, theirs = map(median, zip(*rounds, strict=True))
            print(f"| {side_px} px | {ours:.0f} | {theirs:.0f} | {theirs / ours:.1f}x |")


if __name__ == "__main__":
    main()
