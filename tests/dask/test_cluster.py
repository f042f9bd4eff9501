"""One real cluster of two worker processes on loopback: the library, the commands and rounds."""

import contextlib
import doctest
import functools
import json
import logging
import os
import re
import runpy
import signal
import socket
import sys
import threading
from pathlib import Path

import dask
import dask.array as da
import distributed
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import ogive
from ogive import binning
from ogive.cli.commands import app
from ogive.dask import HostedAccumulators, files, summarize
from ogive.dask.cluster import Cluster, local_cluster
from ogive.dask.hosted_state import HostedState
from ogive.dask.workers import check_cluster
from ogive.readers.paths import expand
from ogive.tables.request import Request
from ogive.tables.settling import SettledTable
from tests.helpers.paths import ROOT
from tests.helpers.same_description import check_same_description

pytestmark = pytest.mark.slow

Q = np.linspace(0, 1, 41)
IMPATIENT = {"distributed.comm.timeouts.connect": "1s"}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def shared():
    """The cluster that `--workers 2` starts. Dask's launcher leaves settings in the environment."""
    environment = dict(os.environ)
    with local_cluster(2, 2) as cluster:
        logging.disable(logging.NOTSET)
        yield cluster._client
    os.environ.clear()
    os.environ.update(environment)


@pytest.fixture
def client(shared):
    """The cluster's credentials go in Dask's configuration, where `--scheduler` finds them."""
    shared.wait_for_workers(2, timeout=120)
    credentials = {
        "distributed.comm.tls.ca-file": shared.security.tls_ca_file,
        "distributed.comm.tls.client.cert": shared.security.tls_client_cert,
        "distributed.comm.tls.client.key": shared.security.tls_client_key,
    }
    with dask.config.set(credentials), distributed.Client(shared.scheduler.address) as fresh:
        yield fresh


def run(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)])


def on(client, *arguments):
    return run(*arguments, "--scheduler", client.scheduler.address)


def check_refused(result, message):
    assert (result.exit_code, result.stdout) == (1, "")
    assert re.fullmatch(f"ogive: .*{message}.*\n", result.stderr), result.stderr


def test_the_cluster_is_other_processes_on_loopback(client):
    pids = client.run(os.getpid)
    assert len({*pids.values(), os.getpid()}) == 3
    assert set(client.nthreads().values()) == {1}
    assert set(client.run(signal.getsignal, signal.SIGINT).values()) == {signal.SIG_IGN}
    masks = client.run(signal.pthread_sigmask, signal.SIG_BLOCK, [])
    assert all(signal.SIGINT in mask for mask in masks.values())
    assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, [])
    sockets = [
        s for pid in (*pids.values(), os.getpid()) for s in psutil.Process(pid).net_connections()
    ]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("sizes", [(300_000,), (0, 1, 299_998, 0, 1), (7_500,) * 40])
def test_answers_equal_those_of_one_process(client, sizes):
    rng = np.random.default_rng(0)
    data = np.where(rng.random(300_000) < 0.2, 1.0, rng.lognormal(size=300_000))
    lazy = da.concatenate(
        [
            da.from_delayed(client.scatter(part, hash=False), part.shape, float)
            for part in np.split(data, np.cumsum(sizes)[:-1])
        ]
    )
    for bins in (50, "scott"):
        for found, expected in zip(
            ogive.histogram(lazy, bins), np.histogram(data, bins), strict=True
        ):
            assert_array_equal(found, expected, strict=True)
    assert_array_equal(
        ogive.quantile(lazy, Q, method="lower"), np.quantile(data, Q, method="lower")
    )
    assert_array_equal(ogive.bucketize(lazy, [1, 2]).compute(), np.digitize(data, [1, 2]))
    sketch = summarize(lazy, ogive.QuantileSketch(0.002)).compute()
    below, up_to = (np.sort(data).searchsorted(sketch.quantile(Q), s) for s in ("left", "right"))
    error = np.maximum(below / data.size - Q, Q - up_to / data.size).max()
    assert error <= sketch.rank_error <= 0.002
    local = summarize(da.from_array(data, (sizes,)), ogive.QuantileSketch(0.002))
    assert sketch.to_bytes() == local.compute(scheduler=dask.get).to_bytes()


def test_kernels_start_no_threads_on_a_worker(client):
    def watch():
        from ogive._support import parallel

        os.environ["OGIVE_NUM_THREADS"] = "4"
        parallel.kept, parallel._Team = parallel._Team, None

    def restore():
        from ogive._support import parallel

        del os.environ["OGIVE_NUM_THREADS"]
        parallel._Team = parallel.kept

    lazy = da.arange(5_000_000, chunks=2_500_000)
    client.run(watch)
    try:
        assert ogive.histogram(lazy, 2)[0].tolist() == [2_500_000] * 2
        assert ogive.quantile(lazy, 0.5) == 2_499_999.5
        assert ogive.bucketize(lazy, [10]).sum().compute() == 4_999_990
        assert summarize(lazy, ogive.QuantileSketch()).compute().count == 5_000_000
        assert ogive.describe(lazy).rows == 5_000_000
        assert on(client, "describe", ROOT / "examples/flights.csv").exit_code == 0
        with pytest.raises(TypeError, match="NoneType"):
            ogive.histogram(lazy, 2, threads=2)
    finally:
        client.run(restore)


def test_every_row_counts_once_when_a_worker_ends(client, tmp_path):
    """The worker ends just after it has added a part, and while it holds summaries of others."""
    accumulators = binning.AccumulatorSet()
    accumulators.create("x", 0.001, 4)
    runs, ended = tmp_path / "runs", tmp_path / "ended"

    def make(block, hosted):
        part = int(block[0]) // 10
        hosted.add_summaries(0, {"x": ogive.QuantileSketch().update(block)}, part=part)
        with runs.open("a") as log:
            print(os.getpid(), file=log)
        if runs.read_text().split().count(str(os.getpid())) == 5:
            with contextlib.suppress(FileExistsError), ended.open("x"):
                os._exit(1)
        return block

    with HostedAccumulators(accumulators) as hosted:
        work = functools.partial(make, hosted=hosted)
        lazy = da.arange(400, chunks=10).map_blocks(work, meta=np.empty(0, int))
        histogram = summarize(lazy, ogive.Histogram(400, (0, 400))).compute()
        assert ended.exists()
        assert len(runs.read_text().split()) > 40
        assert histogram.to_numpy()[0].tolist() == [1] * 400
        assert sketch_in(hosted).count == 400
        assert hosted.flush(0, 1, parts=40) == {"x": True}


def sketch_in(hosted, stamp=0):
    return HostedState.restored(hosted.checkpoint())._set["x"].flush_summary(stamp, stamp + 1)


@pytest.mark.parametrize("source", ["new", "tests/fixtures/rounds-format2.ogive"])
def test_rounds_drop_late_parts_and_count_repeats_once(client, source):
    accumulators = binning.AccumulatorSet()
    accumulators.create("x", 0.01, 2, generate_quantiles=True)

    def add(hosted, stamp, part, values):
        return hosted.add_summaries(stamp, {"x": ogive.QuantileSketch().update(values)}, part=part)

    def on_worker(*arguments):
        return client.submit(add, *arguments, pure=False).result()["x"]

    with HostedAccumulators(accumulators) as first:
        assert [on_worker(first, 0, "a", [1, 2]) for _ in range(3)] == [True] * 3
        with pytest.raises(ValueError, match="another summary as part 'a'"):
            add(first, 0, "a", [7])
        with pytest.raises(KeyError, match="'y'"):
            first.add_summaries(0, dict.fromkeys("xy", ogive.QuantileSketch().update(7)), part=5)
        with pytest.raises(ValueError, match="has 1 parts, not 2"):
            first.flush(0, 1, parts=2)
        with pytest.raises(ValueError, match="must be greater"):
            first.flush(0, 0)
        saved = first.checkpoint()
    with pytest.raises(ValueError, match="were closed"):
        first.get_buckets(0)
    with HostedAccumulators(saved if source == "new" else (ROOT / source).read_bytes()) as hosted:
        assert on_worker(hosted, 0, "a", [1, 2])
        assert on_worker(hosted, 0, "b", [5, 8, 9])
        assert sketch_in(hosted).count == 5
        assert [hosted.flush(0, 1, parts=2)["x"] for _ in range(2)] == [True, False]
        assert hosted.get_buckets(1)["x"][1].tolist() == [1, 5, 9]
        assert not on_worker(hosted, 0, "c", [100])
        assert on_worker(hosted, 1, "a", [3])
        assert sketch_in(hosted, 1).count == 1
    assert accumulators["x"].flush_summary(0, 1).count == 0
    for bad, message in [(saved[:-3], "truncated"), (accumulators.to_bytes(), "not a checkpoint")]:
        with pytest.raises(ValueError, match=message):
            HostedAccumulators(bad)
    with pytest.raises(TypeError, match=r"must be a distributed\.Client, not str"):
        HostedAccumulators(saved, client.scheduler.address)
    with pytest.raises(ValueError, match=r"give its bytes to ogive\.dask\.HostedAccumulators"):
        ogive.from_bytes(saved)


def test_the_boosting_example_learns(client, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["boosting_rounds.py", client.scheduler.address])
    runpy.run_path(str(ROOT / "examples/boosting_rounds.py"), run_name="__main__")
    printed = capsys.readouterr().out
    losses = [*map(float, re.findall(r"log loss (\S+)", printed))]
    assert len(losses) == 5
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < 0.35
    assert len(set(re.findall(r"dep_delay (\S+),", printed))) > 1
    assert printed.endswith("was dropped\n")


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """Untidy files, where only the last tells how to read the rest, in a folder of the client's."""
    monkeypatch.chdir(tmp_path)
    for index in range(20):
        rows = [f"1.{index:03};0{day}/02/2024;{'ab'[day % 2]};{day};00{day}" for day in range(1, 5)]
        rows += ["oops;;a;1;1", "1;2"] * (index in (3, 17)) + ["2,5;13/02/2024;;2;7"] * (
            index == 19
        )
        Path(f"{index:02}.csv").write_text("\n".join(["price;day;shop;n;code", *rows, ""]))
    return ["*.csv", "--skip-bad-rows"]


@pytest.mark.parametrize("more", [[], ["--by", "shop", "--weights", "n", "--columns", "price"]])
def test_describe_settles_untidy_text_as_one_process_does(client, tables, more):
    found, expected = (
        json.loads(how("describe", *tables, *more, "--json").stdout)
        for how in (functools.partial(on, client), run)
    )
    assert (found["rows"], found["columns"][0]["max"]) == (83, 1019)
    assert len(found["notes"]) >= 2
    for each in (found, expected):
        for column in each["columns"]:
            if column["type"] == "datetime":
                del column["mean"]
    check_same_description(found, expected)


def test_bins_are_those_of_one_process(client, tables):
    outcomes = []
    for how in (functools.partial(on, client), run):
        fitted = how("bins", "fit", *tables, "--columns", "price,n", "-o", "bins.json")
        coded = how("bins", "apply", "bins.json", *tables, "-o", "coded.parquet")
        assert coded.stdout.startswith("83 rows")
        written = Path("bins.json").read_text(), pq.read_table("coded.parquet")
        outcomes.append((fitted.output, coded.output, *written))
    assert outcomes[0] == outcomes[1]
    assert not list(Path().glob(".ogive*"))


def test_parquet_is_shared_out_by_row_group(client, tmp_path):
    values, path = np.arange(2_300_000) % 251, tmp_path / "year=2013/t.parquet"
    path.parent.mkdir()
    pq.write_table(pa.table({"x": values}), path, row_group_size=550_000)
    pq.write_table(pa.table({"x": values[:0]}), path.with_name("empty.parquet"))
    steps, inputs = [], expand([tmp_path])
    state = files.state_of_files(Cluster(client), inputs, Request(), lambda *s: steps.append(s))
    described = ogive.Description(SettledTable(state))
    assert sum(size > 0 for size, _ in steps) == 4
    assert sum(size for size, _ in steps) == steps[0][1]
    check_same_description(described.to_dict(), ogive.describe(tmp_path).to_dict())
    bins, coded = tmp_path / "_bins.json", tmp_path / "_coded.parquet"
    assert on(client, "bins", "fit", tmp_path, "-o", bins).exit_code == 0
    assert on(client, "bins", "apply", bins, tmp_path, "-o", coded).exit_code == 0
    assert_array_equal(pq.read_table(coded)["x"], values)


def test_a_worker_that_ends_as_it_starts(client, monkeypatch):
    ends_a_worker = f"import os\nif os.getpid() != {os.getpid()}:\n    os._exit(1)\n"
    monkeypatch.setattr("ogive.dask.cluster._PRELOAD", ends_a_worker)
    result = run("describe", ROOT / "examples/flights.csv", "--workers", 1)
    check_refused(result, "the workers could not be started")


def test_a_start_that_never_ends(monkeypatch):
    thaw = threading.Event()
    monkeypatch.setattr("ogive.dask.cluster._start", lambda *_: thaw.wait(30))
    monkeypatch.setattr("ogive.dask.cluster._BUSY_FACTOR", 0.01)
    try:
        result = run("describe", ROOT / "examples/flights.csv", "--workers", 1)
    finally:
        thaw.set()
    check_refused(result, "the workers could not be started within 0.1 seconds")


def test_workers_starts_a_cluster_and_ends_it(client):
    before = {each.pid for each in psutil.Process().children()}
    arguments = "describe", ROOT / "examples/flights.csv", "--by", "origin"
    assert run(*arguments, "--workers", 2).output == run(*arguments).output
    assert {each.pid for each in psutil.Process().children()} <= before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-", "--workers", 2], "standard input: workers cannot read a pipe"),
        (["00.csv", "--workers", 0], "at least 1"),
        (["00.csv", "--workers", 2, "--scheduler", "pigeon://loft"], "give only one"),
        (["00.csv", "--threads", 2, "--scheduler", "pigeon://loft"], "--threads does not apply"),
        (["00.csv", "--scheduler", ""], "needs an address"),
        (["00.csv", "--scheduler", "pigeon://loft"], "cannot be used"),
    ],
)
def test_bad_options(tables, arguments, message):
    check_refused(run("describe", *arguments), message)


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_scheduler(tables, listens):
    with socket.socket() as silent, dask.config.set(IMPATIENT):
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        result = run("describe", "00.csv", "--scheduler", address)
    check_refused(result, f"no Dask scheduler answered at {address} within 1 second")


@pytest.mark.parametrize("goes", [False, True])
def test_a_scheduler_that_has_no_workers_or_goes(tables, monkeypatch, goes):
    def once_connected(client):
        dask.config.set(IMPATIENT)
        if goes:
            client.rpc.timeout = 1
            empty.close()
        return check_cluster(client)

    monkeypatch.setattr("ogive.dask.cluster.check_cluster", once_connected)
    options = {"n_workers": 0, "scheduler_kwargs": {"dashboard": False}, **LOOPBACK}
    with (
        dask.config.set(dict.fromkeys(IMPATIENT, "30s")),
        distributed.LocalCluster(**options) as empty,
    ):
        address = empty.scheduler_address
        result = run("describe", "00.csv", "--scheduler", address)
    check_refused(result, f"{address} {'was lost' if goes else 'has had no workers for 1 second'}")


def test_a_cluster_that_freezes(client, tables, monkeypatch):
    thaw = threading.Event()
    monkeypatch.setattr("ogive.dask.cluster.check_cluster", lambda _: thaw.wait())
    monkeypatch.setattr("ogive.dask.cluster._BUSY_FACTOR", 0.01)
    try:
        result = on(client, "describe", "00.csv")
    finally:
        thaw.set()
    check_refused(result, f"{client.scheduler.address} has not answered for 0.1 seconds")


@contextlib.contextmanager
def on_one_worker(client, change, undo):
    address = min(client.nthreads())
    client.run(change, workers=[address])
    try:
        yield address
    finally:
        client.run(undo, workers=[address])


def test_a_worker_that_lacks_ogive(client, tables):
    def hide():
        import ogive

        sys.modules.update({"hidden": ogive, "ogive": None})

    with on_one_worker(
        client, hide, lambda: sys.modules.update(ogive=sys.modules.pop("hidden"))
    ) as at:
        check_refused(on(client, "describe", *tables), f"worker at {at} cannot import ogive")
        with pytest.raises(ModuleNotFoundError, match="cannot import ogive"):
            ogive.histogram(da.arange(4))


def test_a_worker_with_another_format_version(client, tables):
    def add(step):
        from ogive.formats import container

        container.VERSION += step

    lazy = summarize(da.arange(4, chunks=2), ogive.QuantileSketch())
    with on_one_worker(client, functools.partial(add, 90), functools.partial(add, -90)) as at:
        check_refused(on(client, "describe", *tables), f"worker at {at} has .* format version 9")
        # This client has checked already, as if the worker had joined since.
        with pytest.raises(ValueError, match=r"a worker has .* format version 9"):
            client.compute(lazy, workers=[at]).result()


@pytest.mark.parametrize("fault", ["missing", "different"])
def test_a_file_that_a_worker_cannot_read(client, tables, monkeypatch, fault):
    """The workers' view of the folder is not the client's."""
    Path("elsewhere").mkdir()
    if fault == "different":
        Path("elsewhere/00.csv").write_text("a\n1\n")
    elsewhere = os.path.abspath("elsewhere")
    monkeypatch.setattr(os, "getcwd", lambda: elsewhere)
    cause = {"missing": "No such file or directory,", "different": "bytes here, and 4"}[fault]
    check_refused(on(client, "describe", "00.csv"), f"00.csv: .*{cause} on the worker at tls:")


@pytest.mark.parametrize("text", ["other;names\n1;2\n", "PAR1\0\0\0"])
def test_a_bad_file_stops_the_run_as_in_one_process(client, tables, text):
    assert run("bins", "fit", *tables, "-o", "bins.json").exit_code == 0
    Path("16.csv").write_text(text)
    Path("kept").write_text("as before")
    for command in (["describe"], ["bins", "fit"], ["bins", "apply", "bins.json"]):
        arguments = *command, *tables, "--force", "-o", "kept"
        check_refused(result := on(client, *arguments), "16.csv: ")
        assert result.stderr == run(*arguments).stderr
        assert Path("kept").read_text() == "as before"


def test_the_example_of_hosted_accumulators(client):
    examples = doctest.DocTestParser().get_doctest(HostedAccumulators.__doc__, {}, "", None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed
