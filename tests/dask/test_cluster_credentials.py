"""The cluster that `--workers` starts takes work from its own command alone.

Every address here is a listening socket of the cluster that this module starts.
"""

import asyncio
import os
import socket
import ssl
import stat
import sys
import tempfile
from pathlib import Path

import dask
import distributed
import psutil
import pytest
from click.testing import CliRunner
from distributed.comm import connect

from ogive._support.extras import how_to_install
from ogive.cli.commands import app
from ogive.dask.cluster import local_cluster
from tests.helpers.paths import ROOT

pytestmark = pytest.mark.slow

FLIGHTS = str(ROOT / "examples/flights.csv")


def listening(pids):
    sockets = [each for pid in pids for each in psutil.Process(pid).net_connections("all")]
    return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}


@pytest.fixture(scope="module")
def started():
    """The client, the cluster's processes, and every address at which they came to listen."""
    environment = dict(os.environ)
    before = listening([os.getpid()])
    with local_cluster(1, 1) as cluster:
        client = cluster._client
        pids = [os.getpid(), *client.run(os.getpid).values()]
        yield client, pids, listening(pids) - before
    os.environ.clear()
    os.environ.update(environment)


def identity(address, **arguments):
    async def ask():
        comm = await connect(address, timeout=0.5, **arguments)
        try:
            await comm.write({"op": "identity", "reply": True})
            return await comm.read()
        finally:
            comm.abort()

    return asyncio.run(ask())


def test_only_the_scheduler_the_nanny_and_the_worker_listen(started):
    client, _, addresses = started
    credentials = client.security.get_connection_args("client")
    kinds = [identity(f"tls://{ip}:{port}", **credentials)["type"] for ip, port in addresses]
    assert sorted(kinds) == ["Nanny", "Scheduler", "Worker"]


def test_each_socket_refuses_plain_text(started):
    _, _, addresses = started
    assert addresses
    for address in addresses:
        with socket.create_connection(address, timeout=30) as connection:
            connection.sendall(b"GET /sitemap.json HTTP/1.0\r\n\r\n")
            try:
                answer = connection.recv(1)
            except ConnectionResetError:
                answer = b""
        assert answer in (b"", b"\x15")  # nothing, or a TLS alert


@pytest.mark.parametrize("certificate", ["none", "another cluster's"])
def test_each_socket_refuses_tls_without_the_key(started, certificate):
    """Dask speaks first, so a client that is let in receives a byte."""
    client, _, addresses = started

    def first_byte(context, address):
        with (
            socket.create_connection(address, timeout=30) as plain,
            context.wrap_socket(plain) as connection,
        ):
            try:
                return connection.recv(1)
            except (ssl.SSLError, ConnectionResetError):
                return b""

    if certificate == "none":
        stranger = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        stranger.check_hostname = False
    else:
        stranger = distributed.Security.temporary().get_connection_args("client")["ssl_context"]
    stranger.verify_mode = ssl.CERT_NONE
    owner = client.security.get_connection_args("client")["ssl_context"]
    assert addresses
    for address in addresses:
        assert first_byte(owner, address)
        assert not first_byte(stranger, address)


def test_the_key_is_in_no_command_line_environment_or_scratch_file(started):
    client, pids, _ = started
    secret = client.security.tls_worker_key.splitlines()[2]
    for process in map(psutil.Process, pids):
        assert secret not in repr((process.cmdline(), process.environ()))
    assert secret not in repr((os.environ, client.run(lambda: dict(os.environ))))
    scratch = Path(client.cluster.scheduler.local_directory).parents[1]
    assert scratch != Path(tempfile.gettempdir())
    for path in filter(Path.is_file, scratch.rglob("*")):
        assert secret.encode() not in path.read_bytes()


def test_other_users_cannot_reach_the_folders_that_dask_imports_from(started):
    client, _, _ = started
    folders = client.run(lambda dask_worker: dask_worker.local_directory).values()
    for folder in [*folders, client.cluster.scheduler.local_directory]:
        # Above "dask-scratch-space", whose name is the same for everyone.
        parent = Path(folder).parents[1].stat()
        assert (parent.st_uid, stat.S_IMODE(parent.st_mode)) == (os.getuid(), 0o700)


def test_results_are_unchanged_and_nothing_is_left(started, tmp_path):
    arguments = ["describe", FLIGHTS, "--json"]
    with dask.config.set(temporary_directory=str(tmp_path / "new")):
        found = CliRunner().invoke(app, [*arguments, "--workers", "1"])
    assert (found.exit_code, found.output) == (0, CliRunner().invoke(app, arguments).output)
    assert not list((tmp_path / "new").iterdir())
    # Anyone could make a deleted folder again, so it must not stay on the import path.
    assert not [folder for folder in sys.path if folder.startswith(str(tmp_path))]


def test_no_cluster_starts_without_cryptography(monkeypatch):
    monkeypatch.setitem(sys.modules, "cryptography", None)
    result = CliRunner().invoke(app, ["describe", FLIGHTS, "--workers", "1"])
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr == f"ogive: --workers needs cryptography: {how_to_install('dask')}\n"
