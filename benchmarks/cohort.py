"""How `uvea analyze` scales, as ratios from one run. Needs Linux, and Chromium for `browser`.

python benchmarks/cohort.py                    # everything
python benchmarks/cohort.py speed --photos 20
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from skimage.data import retina

from uvea.export.counts import Counts
from uvea.export.eyes import patients
from uvea.export.report import write_report

# A fresh process for each run. VmHWM, because its own ru_maxrss would start at this script's.
RUN = r"""
import json, pathlib, psutil, re, resource, sys, time, uvea

def all_cpu_s():  # of everything the benchmark has started, Ray included; and of what measures images
    everything = psutil.Process().parent().children(recursive=True)
    measuring = [each for each in everything if each.cmdline()[-1:] == ["uvea.batch.worker"]]
    return [sum(sum(each.cpu_times()[:2]) for each in some) for some in (everything, measuring)]

marks = {}
def mark(done, total):
    if done in (total // 4, total):  # by the first, every worker has started
        marks[done] = time.perf_counter(), time.process_time(), *all_cpu_s()

uvea.analyze_folder(sys.argv[1], sys.argv[2], progress=mark, **json.loads(sys.argv[3]))
(first, start), (last, end) = min(marks.items()), max(marks.items())
row_ms, main_row_ms, row_cpu_ms, work_ms = (1000 * (b - a) / (last - first) for a, b in zip(start, end))
main, workers = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
main_kb = int(re.search(r"VmHWM:\s*(\d+)", pathlib.Path("/proc/self/status").read_text())[1])
print(json.dumps({
    "cpu_s": sum(usage.ru_utime + usage.ru_stime for usage in (main, workers)),
    "main_mb": main_kb / 1024, "worker_mb": workers.ru_maxrss / 1024,
    "row_ms": row_ms, "main_row_ms": main_row_ms, "row_cpu_ms": row_cpu_ms, "work_ms": work_ms,
    "tables_ms": 1000 * (time.process_time() - end[1]) / last,
}))
"""


def run(folder: Path, cluster: Any = None, **options: object) -> dict[str, float]:
    with TemporaryDirectory() as out:
        prefix, env = (cluster.loopback.prefix, cluster.env) if cluster else ([], None)
        arguments = [folder, out, json.dumps(options | {"ray": cluster and cluster.address})]
        started = time.perf_counter()
        figures = json.loads(
            subprocess.check_output([*prefix, sys.executable, "-c", RUN, *arguments], env=env)
        )
        figures["wall_s"] = time.perf_counter() - started
        return figures | {"disk_kb": sum(path.stat().st_size for path in Path(out).rglob("*")) / 1000}


def cohort(work: Path, count: int, side_px: int) -> Path:
    folder = work / f"{count} of {side_px} px"
    folder.mkdir(exist_ok=True)
    jpeg = cv2.imencode(".jpg", cv2.resize(retina()[..., ::-1], (side_px, side_px)))[1].tobytes()
    for number in range(count):
        (folder / f"{number:06}.jpg").write_bytes(jpeg)
    return folder


def speed(work: Path, options: argparse.Namespace) -> None:
    first = run(cohort(work, 1, 1600))
    print(f"First answer: {first['wall_s']:.2f} s ({first['cpu_s']:.2f} s of processor time)")
    photos = cohort(work, options.photos, 1600)
    bare = run(photos, workers=1, report=False)
    each_ms = 1000 * (bare["cpu_s"] - first["cpu_s"]) / (options.photos - 1)
    print(f"A 1600 px photograph: {each_ms:.0f} ms of processor time; worker {bare['worker_mb']:.0f} MB")
    for extra in ("report", "masks", "dicom"):
        figures = run(photos, workers=1, **{"report": False, extra: True})
        more_ms, more_kb = (1000 * (figures["cpu_s"] - bare["cpu_s"]), figures["disk_kb"] - bare["disk_kb"])
        print(
            f"With {extra}: {more_ms / options.photos / each_ms:+.0%} time, "
            f"{more_kb / options.photos:+.0f} kB of disk a photograph, worker {figures['worker_mb']:.0f} MB"
        )


def scaling(work: Path, options: argparse.Namespace) -> None:
    """The figures by the clock need two idle cores, which Ray's head and worker share."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from servers import ray_cluster

    photos = cohort(work, options.photos, 1600)
    runs: dict[str, list[dict[str, float]]] = {"One worker": [], "Two workers": [], "Two on Ray": []}
    for _ in range(options.repeats):
        runs["One worker"].append(run(photos, workers=1))
        runs["Two workers"].append(run(photos, workers=2))
    with ray_cluster() as cluster:
        cluster.add_machine(cores=2)
        runs["Two on Ray"] = [run(photos, cluster) for _ in range(options.repeats)]
    one, two, ray = best = [min(each, key=lambda figures: figures["row_ms"]) for each in runs.values()]
    for name, figures in zip(runs, best, strict=True):
        print(
            f"{name}: {figures['row_ms']:.1f} ms a photograph by the clock, "
            f"{figures['row_cpu_ms']:.1f} ms of processor time; {figures['wall_s']:.1f} s in all; "
            f"main process {figures['main_row_ms']:.2f} ms a row, {figures['main_mb']:.0f} MB"
        )
    print(f"Two workers are {one['row_ms'] / two['row_ms']:.2f}x one by the clock")
    for name, key in (("by the clock", "row_ms"), ("in processor time", "row_cpu_ms")):
        print(f"Ray adds {ray[key] / two[key] - 1:.1%} {name}")
    clock = [np.median([each["row_ms"] / each["work_ms"] for each in own]) for own in list(runs.values())[1:]]
    print(f"Ray adds {clock[1] / clock[0] - 1:.1%} by the clock, for each second of measuring")
    print(f"On disk: {two['disk_kb'] / options.photos:.0f} kB a photograph; worker {one['worker_mb']:.0f} MB")
    print(f"Writing the tables and the report: {two['tables_ms']:.2f} ms a row")


def memory(work: Path, options: argparse.Namespace) -> None:
    small, large = (run(cohort(work, count, options.side_px)) for count in (options.rows, 10 * options.rows))
    print(f"{options.rows:,} and {10 * options.rows:,} images of {options.side_px} px:")
    for name in ("cpu_s", "main_mb", "worker_mb", "tables_ms", "disk_kb"):
        print(f"  {name:<10} {small[name]:8.1f} {large[name]:8.1f} {large[name] / small[name]:6.2f}x")


def browser(work: Path, options: argparse.Namespace) -> None:
    from playwright.sync_api import sync_playwright

    rows = [
        {
            "file": f"cohort/site-{n % 20}/{n:07}_21015_0_0.jpg",
            "frame": 0,
            "status": "ok",
            "view": f"{n:016x}",
        }
        | {"patient": f"{n // 2:07}", "eye": "LR"[n % 2], "quality": "good", "vcdr": round(0.3 + p / 2, 4)}
        | {"p_glaucoma": round(p, 6), "risk": "high" if p > 0.6 else "medium" if p > 0.3 else "low"}
        for n, p in enumerate(np.random.default_rng(0).beta(0.4, 3, options.report_rows).tolist())
    ]
    counts, path = Counts(), work / "report.html"
    known = list(counts.counting_patients(patients(counts.counting_rows(rows))))
    write_report(path, work, rows, known, counts, {"inputs": ["cohort"], "models": {}})
    print(f"A report of {len(rows):,} rows, {path.stat().st_size / 1e6:.0f} MB:")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, action in {
            "open": lambda: page.goto(path.as_uri()),
            "sort": lambda: page.locator("[data-sort=vcdr]").dispatch_event("click"),
            "search": lambda: page.locator("[name=text]").fill("site-7"),
        }.items():
            started = time.perf_counter()
            action()
            print(f"  {name:<10} {time.perf_counter() - started:.2f} s")


def main() -> None:
    parts = {part.__name__: part for part in (speed, scaling, memory, browser)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--photos", type=int, default=200, help="for speed and scaling")
    parser.add_argument("--repeats", type=int, default=3, help="for scaling, which takes the quickest")
    parser.add_argument(
        "--rows", type=int, default=2000, help="for memory, which also runs ten times as many"
    )
    parser.add_argument("--side-px", type=int, default=512, help="for memory; under 48, no model runs")
    parser.add_argument("--report-rows", type=int, default=200_000, help="for browser")
    options = parser.parse_args()
    with TemporaryDirectory() as work:
        for name in [options.part] if options.part else parts:
            parts[name](Path(work), options)


if __name__ == "__main__":
    main()
