"""A web server and an S3 server whose answers a test can spoil, and tables to serve."""

import contextlib
import dataclasses
import functools
import hashlib
import http.server
import io
import itertools
import re
import threading
import urllib.parse

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

VALUES = np.random.default_rng(0).integers(0, 10**6, 40_000)
CSV = b"x,name\n" + b"".join(b"%d,n%d\n" % (value, value % 7) for value in VALUES)


@functools.cache
def wide_parquet(seed=0, row_group_size=5000):
    """A table of ten columns that do not compress, and its file."""
    columns = np.random.default_rng(seed).random((10, 20_000))
    table = pa.table({f"c{place}": column for place, column in enumerate(columns)})
    file = io.BytesIO()
    pq.write_table(table, file, row_group_size, use_dictionary=False, compression="none")
    return table, file.getvalue()


@dataclasses.dataclass
class Answer:
    body: bytes = b""
    status: int = 200
    headers: dict = dataclasses.field(default_factory=dict)
    has_ranges: bool = True
    has_tag: bool = True
    framing: str = "length"  # or "chunked", or "none"
    drops_after: int | None = None
    stalls: bool = False


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.close_connection = True
        self.server.requests.append((self.path, dict(self.headers)))
        answers = self.server.answers.get(urllib.parse.unquote(self.path.partition("?")[0]))
        answer = next(answers) if answers else Answer(status=404)
        if answer.stalls:
            self.server.finished.wait()
            return
        status, headers, body = self._parts_of(answer)
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            sent = body[: answer.drops_after]
            self.server.bytes_sent += len(sent)
            if answer.framing == "chunked":
                last = b"0\r\n\r\n" if sent == body else b""
                sent = b"%x\r\n%b\r\n%b" % (len(sent), sent, last)
            self.wfile.write(sent)

    def _parts_of(self, answer):
        status, headers, body = answer.status, dict(answer.headers), answer.body
        if answer.has_tag:
            headers["ETag"] = f'"{hashlib.sha1(body).hexdigest()}"'
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if asked and answer.has_ranges and status == 200:
            start = int(asked[1])
            part = body[start : int(asked[2] or len(body)) + 1]
            headers["Content-Range"] = f"bytes {start}-{start + len(part) - 1}/{len(body)}"
            status, body = 206 if part else 416, part
        if answer.framing == "length":
            headers["Content-Length"] = len(body)
        elif answer.framing == "chunked":
            headers["Transfer-Encoding"] = "chunked"
        return status, headers, body


class WebServer(http.server.ThreadingHTTPServer):
    def __init__(self, handler=_Handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.answers = {}
        self.requests = []
        self.bytes_sent = 0
        self.finished = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *_):
        self.finished.set()
        self.shutdown()
        self.server_close()

    def serve(self, name, *answers):
        """Give these answers in turn, and the last from then on. Returns the URL."""
        self.answers[f"/{name}"] = itertools.chain(answers, itertools.repeat(answers[-1]))
        return f"http://{self.host}/{name}"


class FakeS3:
    """moto. `fault` may answer a request in its place, with a status, or spoil its body."""

    def __init__(self):
        import boto3
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        self._app = create_backend_app("s3")
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self._numbers = itertools.count()
        self.endpoint = f"http://127.0.0.1:{self._server.server_port}"
        self._connect = functools.partial(boto3.client, "s3", endpoint_url=self.endpoint)
        self.client = None
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def start_afresh(self):
        self.fault = lambda request: None
        self.bytes_sent = 0
        self.requests = []
        self.client = self.client or self._connect(region_name="us-east-1")
        self.bucket = f"bucket-{next(self._numbers)}"
        self.url = f"s3://{self.bucket}"
        self.client.create_bucket(Bucket=self.bucket)

    def _answer(self, environ, start_response):
        from werkzeug.wrappers import Request, Response

        request = Request(environ)
        self.requests.append(request)
        fault = self.fault(request)
        if isinstance(fault, int):
            request.get_data()
            return Response(status=fault)(environ, start_response)
        body = b"".join(self._app(environ, start_response))
        self.bytes_sent += len(body)
        return [body[: len(body) // 2] if fault == "drop" else body]

    def put(self, key, body, **options):
        self.client.put_object(Bucket=self.bucket, Key=key, Body=body, **options)
        return f"{self.url}/{key}"

    def put_folder(self, folder):
        for path in folder.rglob("*"):
            if path.is_file():
                self.put(str(path.relative_to(folder.parent)), path.read_bytes())
        return f"{self.url}/{folder.name}"

    def contents(self):
        listed = self.client.list_objects_v2(Bucket=self.bucket).get("Contents", [])
        return {
            key: self.client.get_object(Bucket=self.bucket, Key=key)["Body"].read()
            for key in (each["Key"] for each in listed)
        }
