import subprocess
import sys

import pytest

from uvea import UveaError
from uvea.tables.manifest import read_manifest


def test_known_columns_are_typed_and_others_kept(tmp_path):
    (tmp_path / "index.csv").write_text(
        "My study\n"
        "File;Patient;EYE;Split;Glaucoma;Spacing X mm;Modality;Mask;VCDR;Site\n"
        "images\\a.jpg;007;od;Validation;Yes;0,012;AS-OCT;;0,5;01\n"
        "/data/b.jpg;;Left;TRAIN;;;;masks/../b.png;;2\n"
    )
    manifest = read_manifest(tmp_path / "index.csv")
    assert manifest.astype(object).where(manifest.notna(), None).to_dict("list") == {
        "file": [str(tmp_path / "images/a.jpg"), "/data/b.jpg"],
        "patient": ["007", None],
        "eye": ["R", "L"],
        "split": ["val", "train"],
        "glaucoma": [1.0, None],
        "spacing_x_mm": [0.012, None],
        "modality": ["asoct", None],
        "mask": [None, str(tmp_path / "b.png")],
        "VCDR": [0.5, None],
        "Site": ["01", "2"],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("photo,eye\na.jpg,L", "no column 'file'.*photo, eye"),
        ("file,eye\na.jpg,both", "row 2 has 'both' in 'eye'.*L, OS"),
        ("file,glaucoma\na.jpg,2", "1/0 or yes/no"),
        ("file,spacing_x_mm\na.jpg,0", "row 2 has spacing_x_mm of 0"),
        ("file,eye,Eye\na.jpg,L,R", "two columns"),
    ],
)
def test_mistakes_are_named(tmp_path, content, message):
    (tmp_path / "index.csv").write_text(content)
    with pytest.raises(UveaError, match=message):
        read_manifest(tmp_path / "index.csv")


def test_a_real_manifest_names_files_that_exist(data):
    manifest = read_manifest(data / "asoct_simplemind/index.csv")
    assert set(manifest["file"]) <= {str(path) for path in (data / "asoct_simplemind/images").iterdir()}
    assert set(manifest["eye"].dropna()) == {"L", "R"}


def test_reading_a_manifest_loads_no_statistics():
    code = "import sys, uvea.tables.manifest; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_usual_headings_are_known_and_a_patient_has_one_spelling(tmp_path):
    (tmp_path / "index.csv").write_text("file,Patient ID,Laterality\na,ab0,OD\nb,AB0,OS\n")
    manifest = read_manifest(tmp_path / "index.csv")
    assert manifest[["patient", "eye"]].to_numpy().tolist() == [["ab0", "R"], ["ab0", "L"]]


def test_a_clinics_own_headings_stand_for_file_and_label(tmp_path):
    (tmp_path / "sheet.csv").write_text("Image name,Glaucoma?\na.jpg,yes\n")
    rows = read_manifest(tmp_path / "sheet.csv")
    assert rows.to_dict("records") == [{"file": str(tmp_path / "a.jpg"), "glaucoma": 1.0}]
