import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from uvea.angle.measure import measure_anterior
from uvea.cli.simulate import simulate
from uvea.errors import UveaError
from uvea.simulation.scan_set import write_scans
from uvea.simulation.styles import style_names
from uvea.tables.manifest import read_manifest


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*.*")}


def test_the_manifest_is_enough_to_measure_from(tmp_path):
    call = ["asoct", "-o", str(tmp_path), "-n", "10", "--seed", "5", "--size", "640", "--no-artefacts"]
    assert CliRunner().invoke(simulate, call).exit_code == 0
    manifest = read_manifest(tmp_path / "index.csv")
    assert (len(manifest), manifest["patient"].nunique()) == (10, 10)
    assert (set(manifest["split"]), set(manifest["closed"].dropna())) == ({"train", "val", "test"}, {0, 1})
    assert manifest["alcb"].isna().all()
    assert manifest["simulated"].all()
    for row in manifest.dropna(subset=["spur_left_x"]).itertuples():
        with Image.open(row.file) as picture, Image.open(row.mask) as mask:
            assert picture.size == mask.size
            assert "Simulated" in picture.info["Description"]
            (angle,) = measure_anterior(
                np.asarray(mask),
                {"left": (row.spur_left_x, row.spur_left_y)},
                modality=row.modality,
                spacing_mm=(row.spacing_x_mm, row.spacing_y_mm),
                refraction=row.refraction,
            ).angles
        assert angle.aod500_mm == pytest.approx(row.aod500_left_mm, abs=0.025)


def test_the_seed_decides_every_byte_whatever_the_count(tmp_path):
    for name, count, seed in (("a", 3, 1), ("b", 3, 1), ("fewer", 2, 1), ("other", 3, 2)):
        write_scans("ubm", tmp_path / name, count=count, seed=seed, size_px=96)
    first = contents(tmp_path / "a")
    assert len(first) == 7
    assert contents(tmp_path / "b") == first
    assert all(first[name].startswith(content) for name, content in contents(tmp_path / "fewer").items())
    assert not set(contents(tmp_path / "other").values()) & set(first.values())


def test_styles_can_be_left_out(tmp_path):
    index = write_scans("ubm", tmp_path, count=6, size_px=64, styles=["ubm_soft", "ubm_grainy"])
    assert set(read_manifest(index)["style"]) == {"ubm_soft", "ubm_grainy"}


def test_its_own_files_are_replaced(tmp_path):
    write_scans("ubm", tmp_path, count=1, size_px=64)
    manifest = read_manifest(write_scans("ubm", tmp_path, count=2, size_px=80))
    with Image.open(manifest["file"][0]) as picture:
        assert (len(manifest), picture.width) == (2, 80)


@pytest.mark.parametrize("name", ["index.csv", "masks/simulated-ubm-0-00002.png"])
@pytest.mark.parametrize("earlier_run", [False, True])
def test_a_users_file_stops_the_run_before_anything_is_written(tmp_path, name, earlier_run):
    if earlier_run:
        write_scans("ubm", tmp_path, count=2, size_px=64)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(UveaError, match="in the way"):
        write_scans("ubm", tmp_path, count=2, size_px=80)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("options", [{"count": 0}, {"count": 10**9}, {"seed": -1}, {"styles": ["plain"]}])
def test_a_wrong_call_leaves_no_folder(tmp_path, options):
    with pytest.raises(UveaError, match="Choose"):
        write_scans("asoct", tmp_path / "out", **{"count": 1} | options)
    assert not (tmp_path / "out").exists()


def test_a_file_in_place_of_the_folder(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(UveaError, match="cannot write here"):
        write_scans("ubm", tmp_path / "out", count=1, size_px=64)


@pytest.mark.parametrize("modality", ["asoct", "ubm"])
def test_help_lists_every_style(modality):
    assert (
        f"Styles: {', '.join(style_names(modality))}."
        in CliRunner().invoke(simulate, [modality, "--help"]).output
    )
