"""Speed and memory of `uvea serve`, with a real server and Chromium: python benchmarks/web.py review|study"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

import cv2
import numpy as np
import psutil
from playwright.sync_api import sync_playwright
from skimage.data import retina

from uvea import analyze_folder
from uvea.batch.folder import open_folder
from uvea.batch.store import Saved
from uvea.simulation.scans import simulate_scan
from uvea.study import create_study
from uvea.study.store import Study

# From a key to the frame after the one that shows another case.
NEXT_CASE = """async ([key, selector]) => {
    const text = () => document.querySelector(selector).textContent.replace(/ (accepted|corrected)$/, "");
    const before = text(), started = performance.now();
    await new Promise((resolve) => {
        const watch = new MutationObserver(() => text() !== before && resolve(watch.disconnect()));
        watch.observe(document.body, { childList: true, subtree: true });
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    });
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - started;
}"""
OPENER = build_opener(ProxyHandler({}))


def fetch(url, body=None):
    request = Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with OPENER.open(request) as reply:
        return reply.read()


def photograph(number, side_px=1600):
    return cv2.resize(np.roll(retina(), number, axis=0)[..., ::-1], (side_px, side_px))


@contextmanager
def serving(folder):
    started = time.perf_counter()
    command = [sys.executable, "-m", "uvea", "serve", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link, server = process.stdout.readline().strip(), psutil.Process(process.pid)
            print(
                f"Command to link: {time.perf_counter() - started:.2f} s, {cpu_s(server):.2f} s of processor"
            )
            yield link, server, process.stdout
        finally:
            process.kill()


@contextmanager
def browser_page():
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        yield browser.new_page(viewport={"width": 1400, "height": 800})


def cpu_s(process):
    return sum(process.cpu_times()[:2])


def say(name, times_ms):
    print(f"{name}: median {median(times_ms):.0f} ms, slowest {max(times_ms):.0f} ms of {len(times_ms)}")


def review(rows, side_px):
    Path("in").mkdir()
    cv2.imwrite("in/photo.jpg", photograph(0, side_px))
    scan = simulate_scan("asoct", np.random.default_rng(0), view="chamber", artefacts=False)
    cv2.imwrite("in/scan.png", scan.pixels)
    analyze_folder("in", "out", spacing_mm=scan.spacing_mm, refraction=scan.refraction, workers=1)
    with open_folder(Path("out")) as folder:  # the photograph's row again and again, each with its own file
        _, saved, row = next(folder.store.located_rows())
        files = [f"in/photo{number:06}.jpg" for number in range(rows - 2)]
        folder.store.add_inputs(1, files)
        for number, file in enumerate(files):
            if number < 100:
                os.link("in/photo.jpg", file)
            folder.store.put(file, 0, "", Saved.parse(saved), row | {"file": file})

    with browser_page() as page, serving("out") as (link, server, _):
        page.add_init_script("""new MutationObserver(() => document.querySelector("#details h2") &&
            (window.shownAt ??= performance.now())).observe(document, { childList: true, subtree: true })""")
        page.goto(link)
        page.wait_for_selector("#details h2")
        print(f"Link to the list of {rows:,} rows and its first image: {page.evaluate('shownAt'):.0f} ms")

        def find(name):
            listing = json.loads(fetch(f"{link}api/listings?search={name}"))["listing"]
            return f"{link}api/images/{json.loads(fetch(f'{link}api/listings/{listing}'))[0]['id']}"

        def timed(name, calls):
            times_ms, spent_s = [], cpu_s(server)
            for call in calls:
                started = time.perf_counter()
                for url, body in call:
                    fetch(url, body)
                times_ms.append(1000 * (time.perf_counter() - started))
            say(f"{name} ({1000 * (cpu_s(server) - spent_s) / len(calls):.0f} ms of processor)", times_ms)

        def drags(url, name):
            marks = json.loads(fetch(url))["marks"]
            for step in range(1, 21):
                if name == "spurs":
                    moved = {side: np.add(xy, step / 10).tolist() for side, xy in marks[name].items()}
                else:
                    moved = np.add(marks[name], step / 10).tolist()
                yield [(f"{url}/preview", marks | {name: moved})]

        for name, file in [("cup", "photo.jpg"), ("disc", "photo.jpg"), ("spurs", "scan.png")]:
            timed(f"Dragging the {name}", list(drags(find(file), name)))
        unseen = [find(f"photo{number:06}") for number in range(90, 96)]
        timed("An image not fetched ahead", [[(url, None), (f"{url}/picture", None)] for url in unseen])
        for name, key in [("Next image", "j"), ("Accept and next image", "a")]:
            times_ms = []
            for _ in range(10):
                page.wait_for_timeout(450)
                times_ms.append(page.evaluate(NEXT_CASE, [key, "#details h2"]))
            say(name, times_ms)
        with ThreadPoolExecutor(1) as pool:
            started, times_ms = time.perf_counter(), []
            writing = pool.submit(fetch, f"{link}api/export", {"now": True})
            while not writing.done():
                page.wait_for_timeout(450)
                times_ms.append(page.evaluate(NEXT_CASE, ["a", "#details h2"]))
        say(f"The same, while the tables are written ({time.perf_counter() - started:.1f} s)", times_ms)
        sizes = [each.memory_info().rss >> 20 for each in [server, *server.children()]]
        print(f"Memory of the server and its worker: {' + '.join(map(str, sizes))} MB")


def study(readers, cases=20):
    for number in range(cases):
        cv2.imwrite(f"{number}.jpg", photograph(number))
    Path("index.csv").write_text("file,glaucoma\n" + "".join(f"{n}.jpg,{n % 2}\n" for n in range(cases)))
    names = [f"r{number}" for number in range(readers + 1)]
    print(
        "Pictures of {} x {} px".format(
            *create_study("index.csv", "study", template="versus", readers=names).size_px
        )
    )
    with browser_page() as page, serving("study") as (_, server, output):
        first, *links = (output.readline().split()[1] for _ in names)
        page.goto(first)
        page.get_by_role("button", name="Start").click()
        times_ms = []
        for _ in range(10):
            page.wait_for_timeout(450)
            page.get_by_role("button", name="Yes").click()
            times_ms.append(page.evaluate(NEXT_CASE, ["Enter", "#count"]))
        say("Answer and next case", times_ms)

        def read(link):
            for position in range(1, cases + 1):
                fetch(f"{link}api/unaided/{position}/picture")
                started = time.perf_counter()
                fetch(f"{link}api/unaided/{position}", {"choices": {"glaucoma": "yes"}, "seconds": 1})
                yield 1000 * (time.perf_counter() - started), server.memory_info().rss >> 20

        with ThreadPoolExecutor(readers) as pool:
            found = [each for own in pool.map(list, map(read, links)) for each in own]
        say(f"An answer, with {readers} readers who never pause", [ms for ms, _ in found])
        print(f"Memory of the server: {max(size for _, size in found)} MB")
    with closing(Study("study")) as killed:
        kept = sum(answer.reader != names[0] for answer in killed.answers())
    print(f"After a kill, {kept} of {len(found)} acknowledged answers are stored")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["review", "study"])
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--side-px", type=int, default=1600, help="of the photograph under review")
    parser.add_argument("--readers", type=int, default=20)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        review(arguments.rows, arguments.side_px) if arguments.part == "review" else study(arguments.readers)
