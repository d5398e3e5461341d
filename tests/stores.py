"""Object stores on loopback."""

import socket
import uuid
from dataclasses import dataclass

import pytest


@dataclass
class Store:
    root: str
    flags: list


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def gcs():
    from gcp_storage_emulator.server import create_server

    port = free_port()
    server = create_server("127.0.0.1", port, in_memory=True, default_bucket="bucket")
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        yield Store("gs://bucket", ["--no_auth"])
    server.stop()


@pytest.fixture(scope="module")
def s3():
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    url = f"http://127.0.0.1:{port}"
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    boto3.client("s3", endpoint_url=url, region_name="us-east-1", **keys).create_bucket(
        Bucket="bucket"
    )
    flags = [f"--s3_endpoint_url={url}", "--s3_access_key_id=test", "--s3_secret_access_key=test"]
    yield Store("s3://bucket", [*flags, "--s3_region_name=us-east-1"])
    server.stop()


@pytest.fixture(params=["gcs", "s3"])
def store(request):
    """A new prefix on each store, which `pipeline.storage` is set up to reach."""
    from pipeline.runtime.runners import Runner

    found = request.getfixturevalue(request.param)
    Runner.from_flags(found.flags)
    return Store(f"{found.root}/{uuid.uuid4().hex}", found.flags)
