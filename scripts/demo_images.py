"""Write the images that `make demo` analyses: python scripts/demo_images.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import skimage.data
from PIL import Image

from uvea.simulation import photograph
from uvea.simulation.anatomy import Traits
from uvea.simulation.scans import simulate_scan

SCANS = {
    "simulated_asoct_open.png": (
        "asoct",
        {"view": "chamber", "style": "oct_averaged", "refraction": "raw", "traits": Traits()},
        {"patient": "demo-4", "eye": "R"},
    ),
    "simulated_asoct_closed.png": (
        "asoct",
        {"view": "chamber", "style": "oct_dark", "traits": Traits(closed=True, lens_driven=True)},
        {"patient": "demo-4", "eye": "L"},
    ),
    **{
        f"simulated_ubm_{hour}_oclock.png": (
            "ubm",
            {"view": "left", "style": "ubm_soft", "traits": Traits(closed=hour != 3, pb=True)},
            {"patient": "demo-5", "eye": "R", "clock_hour": hour},
        )
        for hour in (3, 6, 9, 12)
    },
}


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
    rows = [{"file": name, "patient": patient} for name, (_, patient) in pictures.items()]
    for seed, (name, (modality, options, facts)) in enumerate(SCANS.items()):
        scan = simulate_scan(modality, np.random.default_rng(seed), artefacts=False, **options)
        Image.fromarray(scan.pixels).save(folder / name)
        x_mm, y_mm = scan.spacing_mm
        rows.append(
            {"file": name, "spacing_x_mm": x_mm, "spacing_y_mm": y_mm, "refraction": scan.refraction} | facts
        )
    pd.DataFrame(rows).to_csv(folder / "index.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
