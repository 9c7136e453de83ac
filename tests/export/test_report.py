"""The report in a real browser."""

import shutil

import pytest

from uvea.export import report
from uvea.export.counts import Counts
from uvea.export.eyes import patients
from uvea.export.pictures import fundus_pictures

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

HOSTILE = "<!--<script><img src=x onerror=alert(1)>"


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def write(tmp_path, drawn):
    def write():
        rows = [
            {"file": f"in/{n:02}.jpg", "frame": 0, "status": "ok", "view": f"{n:016x}", "quality": "good"}
            | {"patient": f"p{n // 2:02}", "eye": "LR"[n % 2], "vcdr": 0.3 + n / 1000}
            | {"risk": "low", "p_glaucoma": 0.1, "hcdr": 0.37, "rim_min_dd": 0.12}
            for n in range(60)
        ]
        rows[7] |= {"risk": "high", "p_glaucoma": 0.93, "quality": "usable", "quality_problems": "focus"}
        rows[2] |= {"vcdr": 0.71, "note": f"</script>{HOSTILE}"}
        rows[10:13] = [row | {"patient": "p05", "eye": "L"} for row in rows[10:13]]
        rows[10] |= {"risk": "high", "p_glaucoma": 0.9}
        failed = {"frame": 0, "status": "failed", "reason": "Cut short.", "eye": "L"}
        rows.append(failed | {"file": f"</script>/{HOSTILE}", "patient": f"z</script>{HOSTILE}"})
        pictures = fundus_pictures(*drawn)
        for row in rows[:-1]:
            path = tmp_path / report.view_file(row["view"])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(report.view_script(row["view"], row, pictures))
        counts = Counts()
        known = list(counts.counting_patients(patients(counts.counting_rows(rows))))
        run = {"inputs": [HOSTILE], "models": {"disc": {"version": "1"}}}
        report.write_report(tmp_path / "report.html", tmp_path, iter(rows), known, counts, run)
        return (tmp_path / "report.html").as_uri()

    return write


def assert_pictures_show(page):
    expect(page.locator("#detail img")).to_have_count(2)
    for image in page.locator("#detail img").all():
        expect(image).to_have_js_property("naturalWidth", 288)
    expect(page.locator("#detail .near polygon.cup")).to_be_visible()


def test_a_small_report_stands_alone_sorts_and_filters(page, write, tmp_path):
    url = write()
    shutil.rmtree(tmp_path / report.VIEWS)
    page.goto(url)
    names, detail = page.locator("#images .name"), page.locator("#detail")
    expect(page.get_by_text("research use, not a diagnosis")).to_be_visible()
    expect(names.first).to_have_text("07.jpg")
    for words in ("93%", "0.37", "0.12 DD", "Blurred: focus"):
        expect(detail).to_contain_text(words)
    assert_pictures_show(page)

    page.get_by_role("button", name="VCDR").click()
    expect(names.first).to_have_text("02.jpg")
    expect(detail).to_contain_text(HOSTILE)
    page.locator("#images tbody tr").first.press("ArrowDown")
    expect(detail.locator("h3")).to_have_text("59.jpg")
    page.get_by_role("button", name="VCDR").click()
    expect(names.first).to_have_text("00.jpg")
    page.locator("#image-pager").get_by_text("Next").click()
    expect(names.last).to_have_text(HOSTILE)

    page.get_by_label("Search").fill("IN/1")
    expect(names).to_have_count(10)
    page.get_by_role("button", name="1 failed").click()
    expect(names).to_have_text([HOSTILE])
    expect(detail).to_contain_text("Cut short.")

    expect(page.locator("#referrals td:nth-child(2)")).to_have_text(["refer", "review", "review", "retake"])
    expect(page.locator("#referrals")).to_contain_text("A high-risk image of the left eye")
    page.locator("#referrals").get_by_text("High risk in the right eye").click()
    expect(names).to_have_text(["06.jpg", "07.jpg"])
    page.get_by_label("Gallery").check()
    page.locator("#gallery").get_by_text("07.jpg").click()
    expect(detail.locator("h3")).to_have_text("07.jpg")


def test_a_large_report_loads_only_the_pictures_it_shows(page, write, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MAX_EMBEDDED_ROWS", 10)
    loaded = set()
    page.on("request", lambda request: request.url.endswith(".js") and loaded.add(request.url))
    page.goto(write())
    assert_pictures_show(page)
    assert len(loaded) == 48
    shutil.rmtree(tmp_path / report.VIEWS)
    page.get_by_label("Search").fill("59.jpg")
    expect(page.locator("#detail")).to_contain_text("pictures are missing")
