import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from uvea.evaluation import evaluate_diagnostic, write_report

DIAGNOSTIC = "diagnostic results.csv --labels labels.xlsx --truth glaucoma --score p_glaucoma"


@pytest.fixture
def files(study, tmp_path):
    study[["file", "p_glaucoma", "vcdr_model"]].to_csv(tmp_path / "results.csv", index=False)
    labels = study[["file", "patient", "site", "glaucoma", "vcdr"]].replace("photos/0.jpg", "lost.jpg")
    labels.to_excel(tmp_path / "labels.xlsx", index=False, startrow=2)


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        (DIAGNOSTIC, "accuracy sensitivity specificity ppv npv f1 mcc auc"),
        (
            "agreement results.csv --labels labels.xlsx --reference vcdr --measured vcdr_model",
            "bias loa_low loa_high pearson icc",
        ),
    ],
)
def test_json_alone_with_the_fixed_keys(command, files, line, keys):
    status, out, messages = command(f"{line} --json")
    found = json.loads(out)
    assert status == 0
    assert all(found[key]["low"] < found[key]["value"] < found[key]["high"] for key in keys.split())
    assert found["unmatched"] == {"results": ["photos/0.jpg"], "labels": ["lost.jpg"]}
    assert found["settings"]["bootstrap_over"] == "patient"
    assert "lost.jpg" in messages


@pytest.mark.parametrize("rows", ["1,0.9\n1,0.8", "1,9\n1,8", "1,\n0,", ",0.5"])
def test_the_undefined_is_null_with_a_reason(command, rows):
    Path("t.csv").write_text(f"y,p\n{rows}\n")
    status, out, _ = command("diagnostic t.csv --truth y --score p --json")
    assert status == 0
    assert json.loads(out)["auc"]["value"] is None
    assert json.loads(out)["auc"]["reason"] in command("diagnostic t.csv --truth y --score p")[1]


def test_the_readable_table_prints_a_papers_digits(command):
    Path("t.csv").write_text("y,call\n" + "1,1\n" * 225 + "1,0\n" * 42 + "0,1\n" * 15 + "0,0\n" * 385)
    out = command("diagnostic t.csv --truth y --prediction call")[1]
    assert "Specificity | 0.963 | 0.938 to 0.978" in out


def test_chi_square_between_groups(command):
    Path("t.csv").write_text(
        "source,spur\n" + "fake,yes\n" * 35 + "fake,no\n" * 15 + "real,yes\n" * 47 + "real,no\n" * 3
    )
    found = json.loads(command("proportions t.csv --column spur --by source --json")[1])
    assert found["between_groups"]["proportion"]["statistic"] == pytest.approx(
        100 * 600**2 / (50 * 50 * 82 * 18)
    )


def test_a_wrong_column_lists_those_there_are(command, files):
    status, out, messages = command(DIAGNOSTIC.replace("--truth glaucoma", "--truth glaukoma"))
    assert (status, out) == (2, "")
    assert "file, patient, site, glaucoma, vcdr" in messages
    assert "Did you mean 'glaucoma'?" in messages


@pytest.mark.parametrize("name", ["", "diagnostic", "agreement", "segmentation", "images", "proportions"])
def test_help_has_an_example(command, name):
    assert f"  uvea evaluate {name}" in command(f"{name} --help")[1]


def test_a_report_replaces_only_its_own_files(command, files):
    def plots():
        return {
            path.stem
            for path in Path("out").glob("*.svg")
            if ElementTree.parse(path).getroot().tag.endswith("svg")
        }

    assert command(f"{DIAGNOSTIC} -o out")[0] == 0
    assert plots() == {"roc", "confusion", "calibration"}
    assert (
        command("agreement results.csv --labels labels.xlsx --reference vcdr --measured vcdr_model -o out")[0]
        == 0
    )
    assert plots() == {"bland_altman", "scatter"}

    Path("out/report.html").write_text("mine")
    status, _, messages = command("proportions labels.xlsx --column glaucoma -o out")
    assert (status, Path("out/report.html").read_text(), plots()) == (2, "mine", {"bland_altman", "scatter"})
    assert "report.html" in messages


def test_the_report_in_a_browser_shows_its_plots_and_users_text_as_text(study, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    study["site"] = study["site"].map({"North": "<b>$\\x$</b>", "South": "=1+1"})
    report = write_report(evaluate_diagnostic(study, "glaucoma", score="p_glaucoma", by="site"), tmp_path)
    assert "\n'=1+1," in (tmp_path / "figures.csv").read_text()
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page()
        page.goto(report.as_uri())
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
        assert "<b>$\\x$</b>" in page.locator("thead th").all_inner_texts()


def test_a_total_row_is_no_case_and_is_said_to_be_left_out(command):
    Path("t.csv").write_text("eye;a;b\nx;1,5;2\ny;2;3,5\nTotal;3,5;5,5\n")
    found = json.loads(command("agreement t.csv --reference a --measured b --json")[1])
    assert found["bias"]["value"] == 1
    assert found["notes"] == ["Left out of t.csv as a summary: row 4 (Total)."]


def test_grades_as_json_and_as_a_report(command):
    Path("t.csv").write_text(
        "expert,risk,site\n" + "low,low,a\nlow,medium,b\nmedium,medium,a\nhigh,high,b\n" * 5
    )
    line = "agreement t.csv --reference expert --measured risk --categories low,medium,high --by site"
    found = json.loads(command(f"{line} --json -o out")[1])
    assert found["agreement"]["value"] == 0.75
    assert found["kappa"]["value"] == pytest.approx((12 - 5) / (16 - 5))
    assert found["kappa_linear"]["p"] < 0.001
    assert ">medium<" in Path("out/confusion.svg").read_text()


def test_a_refused_folder_prints_no_figures(command, files):
    Path("theirs").mkdir()
    Path("theirs/report.html").write_text("theirs")
    assert command(f"{DIAGNOSTIC} -o theirs")[:2] == (2, "")
