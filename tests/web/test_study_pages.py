"""Each template from its link to its report, in a real browser."""

import pytest

from uvea.study import evaluate_study

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

MARKUP = "<img src=x onerror=alert(1)>"


def number(page):
    """Which of the eight pictures is on the screen, by its shade."""
    return (
        page.evaluate("document.querySelector('canvas').getContext('2d').getImageData(5, 5, 1, 1).data[0]")
        // 20
        - 1
    )


def read(page, positions, total, keys):
    seen = []
    for position in positions:
        expect(page.locator("#count")).to_have_text(f"Case {position} of {total}")
        seen.append(number(page))
        for key in [*keys(seen[-1]), "Enter"]:
            page.keyboard.press(key)
    return seen


def test_a_turing_test_by_keyboard_with_a_break(create, serve, page):
    create("turing", f"title = '{MARKUP}'", readers=[MARKUP], ask_real=True, cases=4)
    server = serve("study")
    page.goto(server.link)
    expect(page.locator("tbody th")).to_have_text(MARKUP)
    page.goto(page.get_by_role("textbox").input_value())
    expect(page.locator("#heading")).to_have_text(MARKUP)
    page.keyboard.press("Enter")

    def keys(n):
        return "yy01" if n < 4 else "ny02"

    seen = read(page, [1, 2], 4, keys)
    expect(page.locator("#count")).to_have_text("Case 3 of 4")
    third = number(page)
    page.keyboard.press("Enter")  # with nothing answered
    page.keyboard.press("p")
    expect(page.locator("canvas")).to_be_hidden()
    page.reload()
    page.get_by_role("button", name="Go on: 2 to read").click()
    seen += read(page, [3, 4], 4, keys)
    expect(page.locator("#heading")).to_contain_text("All done")
    assert (seen[2], len(set(seen))) == (third, 4)

    found = {
        name: q.rounds["unaided"].readers[MARKUP] for name, q in evaluate_study("study").questions.items()
    }
    assert {name: share.value for name, share in found["spur_visible"].groups.items()} == {
        "real": 1,
        "synthetic": 0,
    }
    assert (found["real"].metrics["accuracy"].value, found["no_motion"].missing) == (1, 4)


def test_practice_then_unaided_then_aided(create, listing, serve, page):
    listing.assign(practice=[0, 0, 0, 0, 0, 1, 1, 1]).to_csv("index.csv", index=False)
    create("assisted", "washout_days = 0")
    page.goto(serve("study").reader_links["ana"])
    page.get_by_role("button", name="Practise").click()
    (taught,) = read(page, [1], 3, lambda n: "n")
    expect(page.locator(".lesson")).to_contain_text("The answer is yes.")
    expect(page.locator(".lesson dd")).to_have_text(f"{taught / 20} mm")
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="End practice and start").click()
    expect(page.locator("#round")).to_have_text("Unaided")
    expect(page.locator(".model")).to_have_count(0)
    read(page, range(1, 6), 5, lambda n: "y")
    page.get_by_role("button", name="Start: 5").click()
    read(page, range(1, 6), 5, lambda n: page.locator(".model b").inner_text()[0])
    expect(page.locator("#heading")).to_contain_text("All done")

    found = evaluate_study("study")
    closed = found.questions["closed"]
    assert [panel.metrics["accuracy"].value for panel in closed.rounds.values()] == [0.2, 0.8]
    assert closed.model.metrics["accuracy"].value == 0.8
    assert closed.gain["aided"].readers["ana"].value == pytest.approx(0.6)


def test_the_clock_stops_for_a_pause_and_a_lost_answer_can_be_sent_again(create, serve, page):
    create(cases=2)
    page.clock.install(time=0)
    page.goto(serve("study").reader_links["ana"])
    page.clock.pause_at(3600)
    for button, milliseconds in [("Start", 3000), ("Pause", 60_000), ("Start", 2000)]:
        page.get_by_role("button", name=button).click()
        expect(page.locator("canvas")).to_be_visible(visible=button == "Start")
        page.clock.fast_forward(milliseconds)
    page.route("**/api/unaided/1", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Yes").click()
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.keyboard.press("Enter")
    expect(page.locator("#count")).to_have_text("Case 2 of 2")
    assert evaluate_study("study").seconds["unaided"].medians == {"ana": pytest.approx(5)}
