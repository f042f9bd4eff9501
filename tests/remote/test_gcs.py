"""Reading gs://, from a mock of the three calls of its JSON interface that reading takes."""

import contextlib
import http.server
import json
import re
import subprocess
import urllib.parse

import pytest

from tests.helpers.command import COMMAND
from tests.remote.servers import CSV, VALUES, WebServer

OBJECTS = {"t/k=1/a.csv": CSV, "t/k=2/a.csv": CSV}


def resource(name):
    return {"bucket": "b", "name": name, "size": str(len(OBJECTS[name])), "generation": "7"}


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        path, _, query = self.path.partition("?")
        query = dict(urllib.parse.parse_qsl(query))
        name = urllib.parse.unquote(path.partition("/b/b/o/")[2])
        if path.endswith("/b/b/o"):
            self.send(200, json.dumps(self.listing(query)).encode())
        elif name not in OBJECTS:
            self.send(404, b"{}")
        elif query.get("alt") == "media":
            start, last = re.fullmatch(
                r"bytes=(\d+)-(\d*)", self.headers["Range"] or "bytes=0-"
            ).groups()
            self.send(200, OBJECTS[name][int(start) : int(last) + 1 if last else None])
        else:
            self.send(200, json.dumps(resource(name)).encode())

    def listing(self, query):
        prefix = query.get("prefix", "")
        names = [name for name in OBJECTS if name.startswith(prefix)]
        deeper = [name for name in names if "delimiter" in query and "/" in name[len(prefix) :]]
        return {
            "items": [resource(name) for name in names if name not in deeper],
            "prefixes": sorted({name[: name.index("/", len(prefix)) + 1] for name in deeper}),
        }

    def send(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("x-goog-generation", "7")
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body)


@pytest.mark.parametrize("path", ["t", "t/*/*.csv"])
def test_a_folder_and_a_glob(path, monkeypatch):
    """Arrow holds the GIL through one of its requests, so the server needs another process."""
    with WebServer(Handler) as server:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://{server.host}")
        command = [*COMMAND, "describe", f"gs://anonymous@b/{path}", "--json"]
        described = json.loads(subprocess.check_output(command, timeout=60))
    assert described["rows"] == 2 * VALUES.size
    means = [column["mean"] for column in described["columns"] if column["name"] != "name"]
    assert means == pytest.approx([VALUES.mean(), 1.5])
