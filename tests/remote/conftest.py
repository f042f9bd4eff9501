"""Servers on loopback, and an environment in which no client can find any other."""

import os

import pytest

from tests.remote.servers import FakeS3, WebServer


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    settings = {
        "no_proxy": "*",
        "AWS_ACCESS_KEY_ID": "dummy-key",
        "AWS_SECRET_ACCESS_KEY": "dummy-SECRET",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("ogive.formats.remote.requests.PAUSES_SECONDS", (0, 0, 0))


@pytest.fixture
def web():
    with WebServer() as server:
        yield server


@pytest.fixture(scope="session")
def moto():
    with FakeS3() as server:
        yield server


@pytest.fixture
def s3(moto, isolated, monkeypatch):
    """With a new bucket."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto.endpoint)
    moto.start_afresh()
    return moto
