"""Reading and writing S3, as moto serves it. boto3 says what the bucket holds."""

import gzip
import io
import itertools
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import ogive
from ogive.readers.paths import expand
from tests.helpers.command import assert_one_line, run
from tests.remote.servers import CSV, VALUES, wide_parquet

pytestmark = pytest.mark.slow

SALES = {
    "sales/year=2023/month=01/a.csv": b"x\n1\n2\n",
    "sales/year=2023/month=02/a b?.csv.gz": gzip.compress(b"x\n3\n"),
    "sales/year=2024/month=01/a.csv": b"x\n4\n",
    "sales/year=2024/month=01/empty.csv": b"",
    "sales/year=2024/_temporary/a.csv": b"x\n99\n",
    "sales/_SUCCESS": b"",
    "sales/README.md": b"# Sales\n",
    "sales-old/a.csv": b"x\n99\n",
}


def test_folders_and_globs_are_as_on_a_disk(s3):
    for key, body in SALES.items():
        s3.put(key, body)
        Path(key).parent.mkdir(parents=True, exist_ok=True)
        Path(key).write_bytes(body)
    s3.put("sales/year=2025/", b"")
    patterns = ["sales", "sales/", "sales/**/*.csv", "sales/*/*/a.csv", "sales/year=202?/month=01"]
    for pattern in [*patterns, "sales/*", "*/a.csv", "sales/year=2023/month=02/a b?.csv.gz"]:
        found = json.dumps(ogive.describe(f"{s3.url}/{pattern}").to_dict())
        assert found.replace(f"{s3.url}/", "") == json.dumps(ogive.describe(pattern).to_dict())
    described = ogive.describe(f"{s3.url}/sales", by="year")
    assert {year: group["x"].mean for year, group in described.groups.items()} == {
        "2023": 2,
        "2024": 4,
    }


def test_a_folder_is_listed_once(s3):
    for day in range(8):
        s3.put(f"t/day={day}/0.csv", b"x\n" + b"1\n" * 300)
    s3.requests.clear()
    assert len(expand([f"{s3.url}/t"])) == 8
    assert not [request for request in s3.requests if "day" in request.url]


def test_a_whole_bucket_and_a_folder_with_a_marker(s3):
    s3.put("t", b"")
    s3.put("t/0.csv", b"x\n1\n")
    assert ogive.describe(s3.url).rows == ogive.describe(f"{s3.url}/t").rows == 1


def test_what_is_not_there(s3):
    assert_one_line(run("describe", f"{s3.url}/t.csv"), f"{s3.url}/t.csv: No such object")
    assert_one_line(run("describe", f"{s3.url}/t/*.csv"), "No file matches")
    assert_one_line(run("describe", "s3://absent/t.csv"), "No such")
    with pytest.raises(FileNotFoundError, match=r"t\.ogive"):
        ogive.load(f"{s3.url}/t.ogive")


def test_parquet_fetches_only_the_columns_wanted(s3):
    table, body = wide_parquet()
    described = ogive.describe(s3.put("t.parquet", body), columns="c3")
    assert described["c3"].mean == pytest.approx(np.mean(table["c3"]))
    assert s3.bytes_sent < 0.3 * len(body)


def is_past_the_start(request):
    return request.method == "GET" and not request.headers.get("Range", "bytes=0").count("=0")


@pytest.mark.parametrize("fault", ["drop", 503])
def test_a_failed_request_is_retried_or_an_error(s3, fault):
    url = s3.put("t.csv", CSV)
    faults = iter([fault])
    s3.fault = lambda request: next(faults, None) if is_past_the_start(request) else None
    assert ogive.describe(url)["x"].mean == pytest.approx(VALUES.mean(), rel=1e-12)
    assert not list(faults)
    s3.fault = lambda request: fault if is_past_the_start(request) else None
    assert_one_line(run("describe", url), url)


@pytest.mark.parametrize(
    ("before", "after"),
    [(CSV, CSV.replace(b"n", b"m")), (CSV, b"x\n1\n"), (wide_parquet(0)[1], wide_parquet(1)[1])],
    ids=["same size", "shorter", "parquet"],
)
def test_an_object_that_changes_is_an_error(s3, before, after):
    url = s3.put("t", before)
    changes = itertools.count()

    def change(request):
        if is_past_the_start(request) and next(changes) == 0:
            s3.put("t", after)

    s3.fault = change
    assert_one_line(run("describe", url), url, "changed while it was read")


def test_a_public_bucket_is_read_without_credentials(s3):
    url = s3.put("t.csv", b"x\n1\n", ACL="public-read")
    s3.fault = lambda request: 403 if "Authorization" in request.headers else None
    public = url.replace("//", "//anonymous@")
    assert_one_line(run("describe", url), "denied", public.removesuffix("/t.csv"))
    assert ogive.describe(public).rows == 1


@pytest.mark.parametrize("url", ["s3://KEY:SECRET/1@bucket/t", "s3://bucket/t?token=SECRET"])
def test_secrets_in_a_url_are_refused_and_not_shown(s3, url):
    Path("t.csv").write_text("x\n1\n")
    for arguments in (["describe"], ["show"], ["describe", "t.csv", "--save"]):
        result = run(*arguments, url)
        assert_one_line(result, "s3://bucket/t: ", "environment")
        assert "SECRET" not in result.stderr


@pytest.mark.parametrize(
    ("log", "name"), [(".hoodie/a", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_tables_with_a_log_are_refused(s3, log, name):
    s3.put(f"lake/t/{log}", b"{}")
    s3.put("lake/t/data/0.parquet", wide_parquet()[1])
    for path in ("lake", "lake/t", "lake/t/data", "lake/t/*/*.parquet", "lake/t/data/0.parquet"):
        assert_one_line(run("describe", f"{s3.url}/{path}"), f"{s3.url}/lake/t is a", name)


def test_every_command_reads_and_writes_a_bucket(s3):
    table = s3.put("t.csv", b"x\n1\n2\n3\n")
    first, second, page, coded = (
        f"{s3.url}/{name}" for name in ("saved/1.ogive", "saved/2", "t.html", "coded.parquet")
    )
    for _ in range(2):  # each replaces its own earlier output
        assert run("describe", table, "--save", first, "--html", page).exit_code == 0
        assert run("bins", "fit", table, "-o", "bins.json").exit_code == 0
        assert run("bins", "apply", "bins.json", table, "-o", coded).exit_code == 0
    ogive.save(ogive.load(first), second)
    assert json.loads(run("merge", f"{s3.url}/saved/*", "--json").stdout)["rows"] == 6
    assert run("merge", first, second, "--save", first).exit_code == 0
    assert json.loads(run("show", first, "--json").stdout)["rows"] == 6
    assert run("compare", table, second, "--fail-above", 0).exit_code == 0
    assert sum(json.loads(run("hist", table, "--json").stdout)["counts"]) == 3
    held = s3.contents()
    assert sorted(held) == ["coded.parquet", "saved/1.ogive", "saved/2", "t.csv", "t.html"]
    assert ogive.from_bytes(held["saved/1.ogive"]).rows == 6
    assert pq.read_table(io.BytesIO(held["coded.parquet"]))["x"].to_pylist() == [0, 1, 2]


def test_the_guards_on_outputs_hold(s3):
    table = s3.put("d/t.csv", b"x\n1\n")
    other = s3.put("other.csv", b"x\n2\n")
    before = s3.contents()
    assert_one_line(run("describe", table, "--save", other), "--force")
    assert_one_line(run("describe", f"{s3.url}/d", "--save", table, "--force"), "being read")
    assert_one_line(run("describe", table, "--save", f"{s3.url}/d"), "folder")
    assert_one_line(run("describe", table, "--save", "s3://absent/t"), "no such bucket")
    assert_one_line(run("describe", table, "-o", other, "--html", other), "a file each")
    assert_one_line(run("describe", table, "--workers", 1), "--workers")
    assert s3.contents() == before
    assert run("describe", table, "--save", other, "--force").exit_code == 0
    assert s3.contents()["other.csv"].startswith(b"name,type,rows,")


@pytest.mark.parametrize("exists", [True, False])
def test_outputs_are_all_written_or_none(s3, exists):
    table = s3.put("t.csv", b"x\n1\n")
    if exists:
        s3.put("saved", b"old")
    before = s3.contents()

    def refuse_the_page(request):
        return 403 if request.method in ("PUT", "POST") and "page" in request.path else None

    s3.fault = refuse_the_page
    outputs = ["--save", f"{s3.url}/saved", "--html", f"{s3.url}/page", "--force"]
    assert_one_line(run("describe", table, *outputs), f"{s3.url}/page", "denied")
    assert s3.contents() == before
