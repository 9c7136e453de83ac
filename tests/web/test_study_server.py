import io
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from client import call
from PIL import Image

from uvea import UveaError
from uvea.study import evaluate_study
from uvea.study.store import Study
from uvea.web import open_server


def answer(link, position, choice="yes", round="unaided", **options):
    return call(link, f"api/{round}/{position}", {"choices": {"closed": choice}, "seconds": 1.5}, **options)


def stored():
    with closing(Study("study")) as study:
        return {(each.reader, each.position): each.choices["closed"] for each in study.answers()}


def test_nothing_sent_to_a_reader_differs_between_cases_but_the_pixels(create, serve):
    create()
    link = serve("study").reader_links["ana"]
    replies, envelopes, shades = [call(link), call(link, "api/study")], set(), []
    for position in range(1, 9):
        facts, picture = (call(link, f"api/unaided/{position}{end}") for end in ("", "/picture"))
        replies += [facts, picture, answer(link, position)]
        image = Image.open(io.BytesIO(picture.content))
        shades.append(image.getpixel((5, 5)))
        del picture.headers["date"]
        envelopes.add(repr([facts.json, picture.headers, image.format, image.size, image.mode, image.info]))
    assert len(envelopes) == 1
    assert sorted(shades) == list(range(20, 180, 20))
    for secret in (b"Smith", b"shut_", b"synthetic", b"truth", b"ben"):
        assert not any(secret in reply.content for reply in replies)


def test_a_reader_reaches_only_their_own_next_cases(create, serve):
    create("assisted")
    server = serve("study")
    link = server.reader_links["ana"]
    assert call(server.link, "api/readers").json["readers"][0]["link"] == link
    outside = ["study.sqlite", "pictures/0001.png", "static/../../study.sqlite", "static/..%2Fapp.py"]
    for path in ["api/readers", "docs", "openapi.json", *outside]:
        assert call(link, path).status == 404
    for path in ["aided/1", "practice/1", "unaided/3/picture", "unaided/0", "unaided/-1"]:
        assert call(link, f"api/{path}").status == 409
    assert [answer(link, 2).status, answer(link, 1, round="practice").status] == [409, 409]
    assert [answer(link, 1, "maybe").status, call(link, "api/unaided/1", b"{").status] == [400, 400]
    assert stored() == {}


def test_every_request_needs_a_token_and_this_host_and_origin(create, serve):
    create()
    server = serve("study")
    link, url = server.reader_links["ana"], urlsplit(server.link)
    assert url.hostname == "127.0.0.1"
    for path in ["", "static/app.css", "api/study", "0" * 32 + "/", url.path[1:-2] + "/", "%ff/"]:
        assert call(f"http://{url.netloc}/", path).status == 403
    for name, value in [
        ("Host", "other.invalid"),
        ("Host", "["),
        ("Origin", "null"),
        ("Origin", "http://127.0.0.1:1"),
    ]:
        assert answer(link, 1, headers={name: value}).status == 403
    assert call(link, "api/unaided/1", b"", headers={"Content-Length": str(2 << 20)}).status == 413
    assert call(link, "api/unaided/1", b"", headers={"Transfer-Encoding": "chunked"}).status == 411
    assert stored() == {}
    assert call(link[:-1]).status == 307
    assert answer(link, 1, headers={"Host": "localhost:9", "Origin": "http://localhost:9"}).status == 200
    with pytest.raises(UveaError, match="Choose another --port"), open_server("study", port=url.port):
        pass


def test_a_proxys_name_is_answered_only_when_given(create, serving):
    create()
    with serving("study") as server:
        port = urlsplit(server.link).port
    with serving("study", port=port, public_url="https://study.invalid/") as server:
        public = server.reader_links["ana"]
        link = public.replace("https://study.invalid", f"http://127.0.0.1:{port}")
        assert link != public
        assert (
            answer(link, 1, headers={"Host": "study.invalid", "Origin": "https://study.invalid"}).status
            == 200
        )


def test_the_model_is_shown_only_after_the_washout(create, serve):
    create("assisted", "washout_days = 2")
    link = serve("study").reader_links["ana"]
    for position in range(1, 9):
        assert call(link, f"api/unaided/{position}").json["model"] is None
        progress = answer(link, position).json["progress"]
    assert progress["opens_at"]
    for hours, status in [(47, 409), (2, 200)]:
        with closing(sqlite3.connect("study/study.sqlite")) as database, database:
            database.execute(f"UPDATE answers SET time = datetime(time, '-{hours} hours') || '+00:00'")
        assert call(link, "api/aided/1").status == status
    assert call(link, "api/aided/1").json["model"]["closed"] in ("yes", "no")


def test_answers_sent_twice_by_twenty_readers_count_once_and_survive_a_kill(create, serve):
    names = [f"r{n}" for n in range(20)]
    create(readers=names)
    command = [sys.executable, "-m", "uvea", "serve", "study", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            links = dict(process.stdout.readline().strip().split(": ") for _ in names)

            def read(name):
                return [answer(links[name], position).status for position in (1, 2, 3)]

            with ThreadPoolExecutor(40) as pool:
                assert list(pool.map(read, names * 2)) == [[200] * 3] * 40
            assert answer(links["r0"], 1, "no").status == 200
        finally:
            process.kill()
    assert stored() == {(name, position): "yes" for name in names for position in (1, 2, 3)}
    link = serve("study").reader_links["r7"]
    assert urlsplit(link).path == urlsplit(links["r7"]).path
    assert call(link, "api/study").json["progress"]["done"]["unaided"] == 3
    assert evaluate_study("study").answers.query("reader != 'model'")["answer"].count() == 60


def test_a_fault_of_the_disk_names_no_path_to_a_reader(create, serve):
    create(cases=2)
    link = serve("study").reader_links["ana"]
    Path("study/pictures").rename("study/gone")
    reply = call(link, "api/unaided/1/picture")
    assert (reply.status, b".png" in reply.content) == (503, False)


def test_without_the_extra_the_command_says_how_to_install_it():
    code = "import sys; sys.modules['fastapi'] = None; from uvea.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "serve", "."], capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install '.[web]'" in done.stderr
