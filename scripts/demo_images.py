"""Write the images that `make demo` analyses: python scripts/demo_images.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from uvea.simulation import photograph


def main(folder: Path) -> None:
    rng = np.random.default_rng(4)
    retina = skimage.data.retina()  # a real left eye, by Mikael Häggström, CC0
    hazy = photograph.expose(photograph.haze(retina, rng, 0.5), 0.55)
    pictures = {
        "real_photograph.jpg": (retina, "demo-1"),
        "real_disc_crop.png": (retina[480:820, 60:400], "demo-1"),
        "simulated_right_eye.jpg": (retina[:, ::-1], "demo-1"),
        "simulated_haze_and_dust.jpg": (photograph.dust(hazy, rng, 40), "demo-2"),
        "simulated_flare.jpg": (photograph.flare(retina[:, ::-1], rng, 0.9), "demo-2"),
        "simulated_out_of_focus.jpg": (photograph.blur(retina, rng, 28), "demo-3"),
        "not_an_eye.jpg": (skimage.data.coffee(), ""),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, (pixels, _) in pictures.items():
        Image.fromarray(pixels).save(folder / name, quality=92)
    rows = [f"{name},{patient}\n" for name, (_, patient) in pictures.items()]
    (folder / "index.csv").write_text("".join(["file,patient\n", *rows]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
