import hashlib
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from support import blobs, noise, save

KEY, SECRET, TOKEN = "AKIADUMMYKEY", "dummy-secret-value", "dummy-session-token"


@pytest.fixture(scope="session")
def dummy_account(tmp_path_factory):
    """No client may use the developer's own account, or go looking for one.

    This is never undone, because a read that a test abandons may still make a client after it.
    """
    empty = Server(tmp_path_factory.mktemp("empty"))
    threading.Thread(target=empty.serve_forever, daemon=True).start()
    for name in list(os.environ):
        if name.startswith("AWS_"):
            del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=empty.url,
        AWS_METADATA_ENDPOINT=empty.url,
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID=KEY,
        AWS_SECRET_ACCESS_KEY=SECRET,
        AWS_SESSION_TOKEN=TOKEN,
        AWS_REGION="us-east-1",
    )


@pytest.fixture(autouse=True)
def loopback_only(dummy_account, monkeypatch, server):
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("PIXFEED_STORE_TIMEOUT", "20")


@pytest.fixture
def secrets():
    return KEY, SECRET, TOKEN


@pytest.fixture
def data(tmp_path):
    """A folder with classes, pairs, a list and a manifest."""
    folder = tmp_path / "data"
    for number in range(12):
        suffix = ("jpg", "png", "webp")[number % 3]
        save(folder / f"photos/{'ab'[number % 2]}/{number}.{suffix}", noise(20 + number, 30, seed=number))
        save(folder / f"street/images/{number}.jpg", noise(24, 32, seed=number))
        save(folder / f"street/masks/{number}.png", blobs(24, 32, seed=number))
    (folder / "street/train.txt").write_text("".join(f"images/{n}.jpg masks/{n}.png\n" for n in range(12)))
    (folder / "street/labels.csv").write_text("path,label\n" + "".join(f"images/{n}.jpg,{n % 3}\n" for n in range(12)))
    return folder


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path if "://" in self.path else self.path)
        with server.lock:
            server.requests.append((self.command, path))
            server.targets.append(self.path)
            fault = server.fault(len(server.requests))
        if fault == "hang":
            server.ended.wait(30)
        if fault in ("drop", "hang"):
            self.close_connection = True
            return
        if isinstance(fault, int):  # as S3 does, it quotes the request's keys
            return self.reply(fault, str(self.headers).encode())
        file = server.folder / path.lstrip("/")
        if not file.is_file():
            return self.reply(404, b"")
        time.sleep(server.delay)
        body, status = file.read_bytes(), 200
        headers = {"ETag": f'"{hashlib.md5(body).hexdigest()}"', "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        if "Range" in self.headers and fault != "no ranges":
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            headers["Content-Range"] = f"bytes {first}-{min(last, len(body) - 1)}/{len(body)}"
            body, status = body[first : last + 1], 206
        self.reply(status, body, headers, cut=fault == "cut")

    do_HEAD = do_GET

    def reply(self, status, body, headers=(), cut=False):
        self.send_response(status)
        for header in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if cut else body)
        self.close_connection = cut

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Serves a folder on loopback, as a web server and as an S3 endpoint without listings. It can misbehave."""

    request_queue_size = 512

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}"
        self.requests, self.lock, self.ended = [], threading.Lock(), threading.Event()
        self.targets = []  # as they were sent, which for a proxy is the whole URL
        self.fault, self.delay = lambda number: None, 0

    def handle_error(self, *_):
        pass  # clients hang up on purpose


@pytest.fixture
def server(tmp_path):
    yield from serving(tmp_path)


@pytest.fixture
def proxy(tmp_path):
    """It answers from the same folder, and so passes nothing on."""
    yield from serving(tmp_path)


def serving(folder):
    with Server(folder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.ended.set()
        server.shutdown()


@pytest.fixture
def same_pixels():
    """Checks two datasets' batches, which may differ only in their paths."""
    from support import assert_same_batches

    import pixfeed as pf
    from pixfeed import transforms as T

    def batches(dataset, **options):
        steps = [T.RandomResizedCrop(16), T.RandomHorizontalFlip()]
        with pf.Loader(dataset, steps, batch_size=5, shuffle=True, **options) as loader:
            return [{key: batch[key] for key in batch if key != "path"} for _ in range(2) for batch in loader]

    return lambda ours, theirs, **options: assert_same_batches(batches(ours, **options), batches(theirs))
