"""Review from the list to the tables, in a real browser."""

import csv
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from uvea import analyze, analyze_folder

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=alert(1)>"


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def on_screen(page, point):
    script = """(layer, [x, y]) => {
        const point = new DOMPoint(x, y).matrixTransform(layer.getScreenCTM());
        return [point.x, point.y];
    }"""
    return page.locator(".stage > svg > g").evaluate(script, list(point))


def drag(page, start, end):
    """Between two points of the image. The button is left down."""
    page.mouse.move(*on_screen(page, start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, end), steps=2)


def exported(page, name):
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    page.get_by_role("button", name="Close", exact=True).click()
    return list(csv.DictReader(Path(download.value.path()).read_text().splitlines()))


def test_photographs_by_mouse_and_keyboard(photo, serve, page):
    Path("in").mkdir()
    Image.fromarray(photo).save(f"in/{MARKUP}.png", compress_level=1)
    Image.fromarray(cv2.GaussianBlur(photo, (0, 0), 25)).save("in/blurred.png", compress_level=1)
    analyze_folder("in", "out", modality="fundus", workers=1)
    automatic = analyze(photo)
    page.goto(serve("out", reviewer=MARKUP).link)
    title, vcdr = page.locator("#details h2"), page.locator("[data-column=vcdr]")

    # The doubtful one is first. Outlines put down at a guess count for nothing until accepted.
    expect(title).to_have_text("blurred.png")
    press(page, "1")
    expect(vcdr).to_have_text("0.50")
    press(page, "j")
    expect(title).to_have_text(f"{MARKUP}.png")
    expect(page.locator("#count")).to_have_text("0 of 2 reviewed")
    press(page, "k", "1", "2")
    expect(vcdr).to_have_text("0.50")
    press(page, *["PageUp"] * 9)
    expect(vcdr).to_have_text("0.60")
    press(page, "a")

    # The picture and the outlines share their pixels, and the number follows the drag before it ends.
    expect(vcdr).to_have_text(f"{automatic.vcdr:.2f}")
    press(page, "+", "Shift+ArrowLeft")
    canvas = page.locator("canvas").bounding_box()
    assert on_screen(page, (705.5, 705.5)) == pytest.approx(
        [canvas["x"] + canvas["width"], canvas["y"] + canvas["height"]], abs=0.1
    )
    lowest = automatic.cup_outline_px[automatic.cup_outline_px[:, 1].argmax()]
    drag(page, lowest, lowest + np.array([0, 0.1 * automatic.disc_height_px]))
    expect(page.locator(".tile s")).to_have_text(f"{automatic.vcdr:.2f}")
    expect(page.locator("#count")).to_have_text("1 of 2 reviewed")
    page.mouse.up()
    expect(page.locator("#details li")).to_contain_text(f"Corrected by {MARKUP}")
    assert [float(row["vcdr"]) for row in exported(page, "results.csv")] == pytest.approx(
        [automatic.vcdr + 0.1, 0.5 * 1.02**9], abs=0.005
    )

    press(page, "o", "]", "g")
    expect(page.locator("g.cup")).to_be_hidden()
    assert "contrast(1.07" in page.locator("canvas").get_attribute("style")

    # A verdict that was not saved brings its image back.
    press(page, "k")
    page.route(
        lambda url: "/api/images/" in url,
        lambda route: route.abort() if route.request.method == "POST" else route.continue_(),
    )
    press(page, "r")
    expect(page.get_by_role("alert")).to_contain_text("nothing more was saved")
    expect(title).to_have_text("blurred.png corrected")
    page.unroute_all()

    # Undo goes back to the image just judged, and not into the history of the one now shown.
    press(page, "r")
    expect(page.locator(".line .badge")).to_have_text(["rejected", "corrected"])
    press(page, "u")
    expect(page.locator(".line .badge")).to_have_text(["corrected", "corrected"])
    expect(title).to_contain_text("blurred.png")
    press(page, "j", "u")
    expect(page.locator("#count")).to_have_text("1 of 2 reviewed")
    page.reload()
    expect(vcdr).to_have_text(f"{automatic.vcdr:.2f}")
    page.get_by_label("Search").fill("BLURRED")
    expect(page.locator(".line")).to_have_count(1)


def test_a_dropped_scan_gets_its_scale_from_the_ruler_and_its_spur_moved(scan, serve, page):
    Path("out").mkdir()
    Image.fromarray(scan.pixels).save("scan.png")
    page.goto(serve("out").link)
    expect(page.locator(".note")).to_contain_text("Drop images here")
    script = """bytes => {
        const dropped = new DataTransfer();
        dropped.items.add(new File([new Uint8Array(bytes)], "s.png"));
        return dropped;
    }"""
    page.dispatch_event(
        "body", "drop", {"dataTransfer": page.evaluate_handle(script, list(Path("scan.png").read_bytes()))}
    )
    expect(page.locator(".scale")).to_have_text("The scale is unknown.")
    expect(page.locator("[data-column=aod750_mm]")).to_have_count(0)

    press(page, "m")
    drag(page, (50, 40), (450, 40))
    page.mouse.up()
    press(page, "Enter")
    page.get_by_label("true length").fill(f"{400 * scan.spacing_mm[0]:.4f}".replace(".", ","))
    press(page, "Enter")
    expect(page.locator(".scale")).to_contain_text("from your ruler")

    found, (x, y) = analyze(scan.pixels).angles[0], scan.spurs_px["left"]
    drag(page, (found.spur_x_px, found.spur_y_px), (x - 20, y))
    page.mouse.up()
    expect(page.locator("#details li")).to_have_count(2)
    drag(page, (x - 20, y), (x, y))
    page.mouse.up()
    expect(page.locator("#details li")).to_have_count(3)
    (angle,), (row,) = exported(page, "angles.csv"), exported(page, "results.csv")
    assert float(row["spacing_y_mm"]) == pytest.approx(scan.spacing_mm[0], rel=0.005)
    assert [float(angle["spur_x_px"]), float(angle["spur_y_px"])] == pytest.approx([x, y], abs=1)
    assert float(angle["aod750_mm"]) == pytest.approx(scan.truth.angles[0].aod750_mm, abs=0.08)
    shown = page.locator("[data-column=aod750_mm]").inner_text()
    assert float(shown) == pytest.approx(float(angle["aod750_mm"]), abs=0.0006)

    press(page, "1")
    expect(page.locator(".spur circle")).to_be_visible()
    press(page, "x")
    expect(page.locator("#details .advice")).to_contain_text("hidden or out of frame")
