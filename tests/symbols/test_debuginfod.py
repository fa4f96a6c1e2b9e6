"""--debuginfod, against a server of our own on the loopback."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from recorded_dumps import FOLDER, NO_SYSROOT, PROGRAM, crash_of
from support import ENVIRONMENT, run, warnings_of

from crashtriage import CrashtriageError, limits
from crashtriage.binaries.files import BinaryFile
from crashtriage.symbols import download

NULL = "x86_64/null.core"
WHOLE = PROGRAM.read_bytes()
WANTED = f"/buildid/{BinaryFile(str(PROGRAM)).build_id}/debuginfo"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(self.path)
        if server.status is None:
            server.released.wait(5)
        elif self.path != WANTED:
            self.send_error(404)
        else:
            self.send_response(server.status)
            if server.length is not None:
                self.send_header("Content-Length", str(server.length))
            self.end_headers()
            self.wfile.write(server.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    for name, value in {"XDG_CACHE_HOME": str(tmp_path), "no_proxy": "*"}.items():
        monkeypatch.setenv(name, value)
        monkeypatch.setitem(ENVIRONMENT, name, value)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.released, server.url = [], threading.Event(), f"http://127.0.0.1:{server.server_port}"
        server.status, server.body, server.length = 200, WHOLE, len(WHOLE)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


def fetched(*urls, symbols=()):
    return crash_of(NULL, symbols=symbols, debuginfod=urls)


def test_a_file_is_fetched_once_with_progress_and_then_comes_from_the_cache(server):
    command = ("analyze", FOLDER / f"{NULL}.xz", "--sysroot", NO_SYSROOT, "--debuginfod", server.url + "/")
    first, second = run(*command), run(*command)
    assert "`tensor->params` is null" in first.stdout
    assert (second.stdout, second.stderr, server.asked.count(WANTED)) == (first.stdout, "", 1)
    assert first.stderr.startswith("fetching: deaths (debuginfo)")


def test_nothing_is_asked_without_the_option_or_for_what_is_at_hand(server, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
    assert (fetched().frames[0].function, server.asked) == (None, [])
    assert fetched(server.url, symbols=PROGRAM).frames[0].line == 28
    assert WANTED not in server.asked


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ({"status": 500}, "status 500"),
        ({"body": b"<html>Sign in</html>", "length": None}, "not a whole ELF file"),
        ({"body": (FOLDER / "arm64" / "deaths").read_bytes(), "length": None}, "of that build"),
        ({"body": WHOLE[:50_000]}, "cut short"),
        ({"body": WHOLE[:50_000], "length": None}, "not a whole ELF file"),
        ({"body": b"", "length": 1 << 40}, "larger than the limit"),
    ],
    ids=["error", "page", "other build", "cut", "cut in silence", "huge"],
)
def test_a_bad_reply_costs_only_names_and_is_not_kept(server, reply, words, tmp_path):
    vars(server).update(reply)
    crash = fetched(server.url)
    assert (crash.verdict.cause, crash.frames[0].function) == ("null-dereference", None)
    assert warnings_of(crash) == ["debuginfod-failed"]
    assert words in crash.warnings[0].text
    assert list(tmp_path.glob("crashtriage/debuginfod/*")) == []


def test_a_reply_with_no_stated_length_is_limited_too(server, monkeypatch):
    server.length = None
    monkeypatch.setattr(limits, "DOWNLOAD_BYTES", 1000)
    assert "larger than the limit" in fetched(server.url).warnings[0].text


def test_a_silent_server_is_asked_only_once(server, monkeypatch):
    server.status = None
    monkeypatch.setattr(limits, "DOWNLOAD_WAIT_SECONDS", 0.3)
    monkeypatch.setattr(download, "_PROGRESS_SECONDS", 0.05)
    assert (warnings_of(fetched(server.url)), len(server.asked)) == (["debuginfod-failed"], 1)


def test_the_next_server_takes_over(server):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        crash = fetched(f"http://127.0.0.1:{unheard.getsockname()[1]}", server.url)
    assert (crash.frames[0].line, warnings_of(crash)) == (28, ["debuginfod-failed"])


def test_a_spoilt_cache_is_fetched_again(server, tmp_path):
    fetched(server.url)
    next(tmp_path.glob("crashtriage/debuginfod/*")).write_bytes(WHOLE[:5000])
    assert (fetched(server.url).frames[0].line, server.asked.count(WANTED)) == (28, 2)


@pytest.mark.parametrize("url", ["symbols.invalid", "file:///tmp", "http://"])
def test_what_is_no_servers_address_is_a_mistake(url):
    with pytest.raises(CrashtriageError, match="is given as https://HOST"):
        fetched(url)
