import sys

import numpy as np
import pandas as pd
import pytest

from uvea.cli import main


@pytest.fixture
def study():
    """Two eyes each of 80 patients at two sites."""
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(80), 2)
    glaucoma = (rng.random(80) < 0.4)[patient]
    logit = 3 * glaucoma - 1.7 + 1.4 * rng.normal(size=80)[patient] + 0.4 * rng.normal(size=160)
    vcdr = 0.4 + 0.25 * glaucoma + rng.normal(0, 0.08, 160)
    return pd.DataFrame(
        {
            "file": [f"photos/{at}.jpg" for at in range(160)],
            "patient": patient,
            "site": np.where(patient % 2, "North", "South"),
            "glaucoma": np.where(glaucoma, "Yes", "no"),
            "p_glaucoma": 1 / (1 + np.exp(-logit)),
            "vcdr": vcdr,
            "vcdr_model": vcdr + rng.normal(0.02, 0.04, 160),
        }
    )


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run `uvea evaluate` in a scratch folder; give its exit status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["uvea", "evaluate", *line.split()])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return run
