"""Tables on a web server that has every habit and fault that we know of."""

import base64
import gzip
import io
import json
import socket
import traceback
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ogive
from ogive.formats import urls
from ogive.formats.remote.requests import Client
from ogive.readers import files, parquet_bytes
from ogive.readers.paths import expand
from tests.helpers.command import assert_one_line, run
from tests.helpers.paths import ROOT
from tests.remote.servers import CSV, VALUES, Answer, WebServer, wide_parquet

HABITS = {
    "ranges": {},
    "ranges and no tag": {"has_tag": False},
    "ranges and a date": {
        "has_tag": False,
        "headers": {"Last-Modified": "Mon, 01 Jan 2001 00:00:00 GMT"},
    },
    "no ranges": {"has_ranges": False},
    "chunks": {"has_ranges": False, "has_tag": False, "framing": "chunked"},
    "no length": {"has_ranges": False, "has_tag": False, "framing": "none"},
}
habits = pytest.mark.parametrize("habit", HABITS.values(), ids=HABITS)
SIGNED = "?X-Amz-Signature=SECRET&a=[*]"


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """So that a drop comes after some bytes have been handed over."""
    monkeypatch.setattr("ogive.formats.remote.web._PIECE_BYTES", 10_000)


def check_whole(described):
    assert described.rows == VALUES.size
    assert described["x"].mean == pytest.approx(VALUES.mean(), rel=1e-12)


@habits
def test_text_is_read_whole(web, habit):
    described = ogive.describe(web.serve("a tablé.csv", Answer(CSV, **habit)) + SIGNED)
    check_whole(described)
    assert bool(described.notes) == (habit.get("framing") == "none")
    assert all(path.endswith(SIGNED) for path, _ in web.requests)


def test_text_is_not_downloaded_first(web, monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryDirectory", None)
    check_whole(ogive.describe(web.serve("t.gz", Answer(gzip.compress(CSV, 1)))))


@habits
def test_a_dropped_connection_is_resumed(web, habit):
    drops = [Answer(CSV, **habit, drops_after=size) for size in (30_000, 200_000)]
    check_whole(ogive.describe(web.serve("t.csv", *drops, Answer(CSV, **habit))))


@pytest.mark.parametrize("name", ["no ranges", "chunks"])
def test_a_connection_that_always_drops_is_an_error(web, name):
    at_a_line_end = CSV.index(b"\n", 100_000) + 1
    url = web.serve("t.csv", Answer(CSV, **HABITS[name], drops_after=at_a_line_end))
    assert_one_line(run("describe", url), url, "dropped")


@habits
def test_two_versions_are_never_spliced(web, habit):
    later = Answer(CSV.replace(b"n", b"m"), **habit | {"headers": {}})
    url = web.serve("t.csv", Answer(CSV, **habit, drops_after=30_000), later)
    assert_one_line(run("describe", url), url, "changed while it was read")


def test_a_second_reading_must_give_the_same_bytes(web):
    habit = HABITS["chunks"]
    (given,) = expand([web.serve("t.csv", Answer(b"x\n1\n", **habit), Answer(b"x\n2\n", **habit))])
    assert files.can_reopen(given)
    assert files.first_bytes(given, 9) == b"x\n1\n"
    with pytest.raises(ValueError, match="changed"):
        files.first_bytes(given, 9)


def test_a_busy_server_is_asked_again(web):
    check_whole(ogive.describe(web.serve("t", Answer(status=503), Answer(status=429), Answer(CSV))))
    assert_one_line(run("describe", web.serve("t", Answer(status=500))), "500")


def test_a_silent_server_is_an_error(web, monkeypatch):
    monkeypatch.setattr("ogive.formats.remote.requests.TIMEOUT_SECONDS", 0.02)
    with pytest.raises(TimeoutError, match="sent nothing"):
        ogive.describe(web.serve("t", Answer(stalls=True)))


def test_a_refused_connection_is_an_error():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound.getsockname()[1]}/t.csv"
        assert_one_line(run("describe", url + SIGNED), f"{url}: ", "refused")


@pytest.mark.parametrize("layers", [1, 2])
def test_a_content_encoding_is_undone(web, layers):
    body = CSV
    for _ in range(layers):
        body = gzip.compress(body, 1)
    check_whole(ogive.describe(web.serve("t", Answer(body, headers={"Content-Encoding": "gzip"}))))


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Answer(b"\n<!DOCTYPE html>\n<p>Log in, please</p>\n"), "web page"),
        (Answer(b"<form>\n</form>\n", headers={"Content-Type": "text/html"}), "web page"),
        (Answer(b"1234", headers={"Content-Encoding": "br"}), "'br'"),
        (Answer(gzip.compress(CSV, 1)[:-99], headers={"Content-Encoding": "gzip"}), "ended"),
        (Answer(b""), "empty"),
        (Answer(b"x\nqueued\n", status=202), "202"),
        (Answer(b"x\n1\n", status=206), "part of the object"),
        (Answer(status=302, headers={"Location": "/t?again=SECRET"}), "302"),
        (Answer(status=302, headers={"Location": "file:///t?SECRET"}), "302"),
        (Answer(b"SECRET", status=403), "403 Forbidden"),
        (Answer(status=404), "404 Not Found"),
        (Answer(b"a,b\n1,2\n" * 20 + b"1,2,3,4\n"), "line 41"),
    ],
)
def test_what_is_no_table_is_an_error_that_keeps_secrets(web, answer, words):
    url = web.serve("t", answer)
    secret = url.replace("//", "//me:SECRET@") + SIGNED
    result = run("describe", secret)
    assert_one_line(result, f"{url}: ", words)
    with pytest.raises((OSError, ValueError)) as raised:
        ogive.describe(secret)
    assert "SECRET" not in result.stderr + "".join(traceback.format_exception(raised.value))


def test_a_table_that_is_labelled_as_a_page_is_read(web):
    check_whole(ogive.describe(web.serve("t", Answer(CSV, headers={"Content-Type": "text/html"}))))


def test_credentials_follow_a_redirect_only_to_their_own_server(web):
    with WebServer() as other:
        away = other.serve("t.csv", Answer(CSV))
        web.serve("second", Answer(status=307, headers={"Location": away}))
        url = web.serve("first", Answer(status=302, headers={"Location": "/second"}))
        check_whole(ogive.describe(url.replace("//", "//me:p%40ss@")))
    expected = "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert {headers.get("Authorization") for _, headers in web.requests} == {expected}
    assert {headers.get("Authorization") for _, headers in other.requests} == {None}


def test_no_output_of_any_command_has_a_secret(web):
    url = web.serve("t.csv", Answer(b"x\n1\n2\n", **HABITS["no length"]))
    secret = url.replace("//", "//me:SECRET@") + SIGNED
    results = [run("describe", secret, secret, "--save", "t.ogive", "--html", "t.html")]
    saved = web.serve("t.ogive", Answer(Path("t.ogive").read_bytes())) + SIGNED
    results += [
        run("hist", secret),
        run("hist", saved),
        run("compare", secret, saved, "--html", "compared.html", "--json"),
        run("bins", "fit", secret, "-o", "bins.json"),
        run("bins", "apply", "bins.json", secret, "-o", "coded.parquet"),
        run("show", saved, "--html", "shown.html"),
        run("merge", saved, saved, "--save", "merged.ogive"),
    ]
    assert [result.exit_code for result in results] == [0] * 8
    assert not [result.output for result in results if "SECRET" in result.output]
    assert not [path for path in Path().iterdir() if b"SECRET" in path.read_bytes()]
    assert (ogive.load(saved).rows, ogive.load("merged.ogive").rows) == (4, 8)
    assert pq.read_table("coded.parquet")["x"].to_pylist() == [0, 1]


@pytest.mark.parametrize(
    ("url", "label"),
    [
        ("https://me:SECRET@host:8/a@b.csv?SECRET#SECRET", "https://host:8/a@b.csv"),
        ("https://SECRET@host/a", "https://host/a"),
        ("https://me:SE/CR?E#T@host/a", "https://host/a"),
        ("http://[::1]:8/a@b?SECRET", "http://[::1]:8/a@b"),
        ("s3://KEY:SE/CRET@bucket/part-?.csv?token=SECRET", "s3://bucket/part-?.csv"),
        ("gs://anonymous@bucket/y=20??/m=1", "gs://anonymous@bucket/y=20??/m=1"),
        ("data/a@b?.csv", "data/a@b?.csv"),
    ],
)
def test_how_a_url_is_shown(url, label):
    assert urls.shown(url) == label
    assert urls.without_secrets(f"{url}: it is bad") == f"{label}: it is bad"


def test_a_url_that_cannot_be_parsed_keeps_its_secrets():
    with pytest.raises(ValueError, match=r"^https://host/a: this is not a valid URL$"):
        Client("https://me:SE/CRET@host/a")


@pytest.mark.parametrize("name", ["ranges", "ranges and no tag"])
@pytest.mark.parametrize("command", [["describe", "--columns", "c3"], ["hist", "c3"]])
def test_parquet_fetches_only_the_columns_wanted(web, name, command):
    _, body = wide_parquet()
    Path("t").write_bytes(body)
    url = web.serve("t", Answer(body, **HABITS[name]))
    found, expected = (run(command[0], path, *command[1:], "--json") for path in (url, "t"))
    assert json.loads(found.stdout) == json.loads(expected.stdout)
    assert web.bytes_sent < len(body) * (0.3 if command[0] == "describe" else 0.7)


def test_many_small_row_groups_take_few_requests(web):
    table, body = wide_parquet(row_group_size=500)
    described = ogive.describe(web.serve("t", Answer(body)))
    assert described["c9"].max == np.max(table["c9"])
    assert len(web.requests) <= 4


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["_MOST_HELD_BYTES", "_Remote.span_bytes"])
def test_parquet_that_is_too_large_to_hold(web, monkeypatch, limit):
    monkeypatch.setattr(f"{parquet_bytes.__name__}.{limit}", 1000)
    table = pa.table({"x": VALUES, "at": [{"s": f"n{x % 5}", "l": [1, 2]} for x in VALUES]})
    file = io.BytesIO()
    pq.write_table(table, file, 15_000)
    url = web.serve("t", Answer(file.getvalue()))
    described = ogive.describe(url)
    check_whole(described)
    assert described["at.l[]"].count == 2 * VALUES.size
    assert run("bins", "fit", url, "--columns", "x", "-o", "bins.json").exit_code == 0
    assert run("bins", "apply", "bins.json", url, "-o", "coded.parquet").exit_code == 0
    assert pq.read_table("coded.parquet")["at"].to_pylist() == table["at"].to_pylist()


def test_parquet_is_downloaded_once_if_there_are_no_ranges(web):
    table, body = wide_parquet()
    described = ogive.describe(web.serve("t", Answer(body, has_ranges=False)))
    assert (described["c0"].min, len(web.requests)) == (np.min(table["c0"]), 1)


@pytest.mark.parametrize("has_tag", [True, False])
@pytest.mark.parametrize("requests_before", [1, 2, 3])
def test_parquet_that_changes_is_never_mixed(web, has_tag, requests_before):
    (_, before), (table, after) = wide_parquet(0), wide_parquet(1)
    assert len(before) == len(after)
    answers = [Answer(before, has_tag=has_tag)] * requests_before
    url = web.serve("t", *answers, Answer(after, has_tag=has_tag))
    if not has_tag and requests_before == 1:
        assert ogive.describe(url, columns="c0")["c0"].mean == pytest.approx(np.mean(table["c0"]))
    else:
        assert_one_line(run("describe", url, "--columns", "c0"), "changed while it was read")


def test_a_dropped_range_is_fetched_again(web):
    table, body = wide_parquet()
    answers = [Answer(body), Answer(body, drops_after=9), Answer(body), Answer(status=502)]
    described = ogive.describe(web.serve("t", *answers, Answer(body)))
    assert described["c5"].mean == pytest.approx(np.mean(table["c5"]))


def test_a_format_that_is_read_out_of_order(web):
    file = io.BytesIO()
    np.savez(file, x=VALUES)
    check_whole(ogive.describe(web.serve("t.npz", Answer(file.getvalue()))))


def test_a_trace(web):
    path = ROOT / "examples/training.json.gz"
    url = web.serve("t", Answer(path.read_bytes()))
    assert run("trace", url, "--json").stdout == run("trace", path, "--json").stdout != ""


def test_what_a_web_server_cannot_do(web):
    url = web.serve("t.csv", Answer(CSV))
    assert_one_line(run("describe", url, "--save", url + SIGNED), f"{url}: ", "only be read")
    assert_one_line(run("describe", url + SIGNED, "--workers", 1), f"{url}: ", "--workers")
    assert not web.requests
    assert_one_line(run("describe", url.replace("t.csv", "*.csv")), "glob")
    with pytest.raises(ValueError, match="only be read"):
        ogive.save(ogive.describe([1]), url)


def test_an_unknown_scheme_is_refused_by_name():
    Path("t.csv").write_text("x\n1\n")
    for arguments in (["describe"], ["show"], ["describe", "t.csv", "--html"]):
        result = run(*arguments, "abfss://me:SECRET@127.0.0.1/t?SECRET")
        assert_one_line(result, "abfss://127.0.0.1/t: abfss:// is not supported")


def test_file_urls(tmp_path):
    Path("a b").mkdir()
    for name in ("1.csv", "2.csv"):
        Path("a b", name).write_text("x\n1\n")
    folder = (tmp_path / "a b").as_uri()
    assert ogive.describe(folder).rows == ogive.describe(f"{folder}/?.csv").rows == 2
    saved = (tmp_path / "t.ogive").as_uri()
    assert run("describe", f"{folder}/1.csv", "--save", saved).exit_code == 0
    assert ogive.load("t.ogive").rows == ogive.load(saved).rows == 1
    assert_one_line(run("describe", "a b", "-o", f"{folder}/1.csv", "--force"), "being read")
    assert_one_line(run("show", saved, "--html", saved, "--force"), "being read")
    assert_one_line(run("describe", "a b/1.csv", "-o", f"{folder}/2.csv"), "--force")
    assert_one_line(run("describe", "file://elsewhere/t.csv"), "whole path")
