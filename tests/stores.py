"""Object stores on loopback."""

import os
import uuid
from dataclasses import dataclass

import pytest
from urllib3.connectionpool import HTTPConnectionPool

from tests.servers import free_port, program, serving


@dataclass
class Store:
    root: str
    flags: list


@dataclass
class Traffic:
    requests: int = 0
    downloaded: int = 0


@pytest.fixture(scope="session")
def gcs_server():
    from gcp_storage_emulator.server import create_server

    port = free_port()
    server = create_server("127.0.0.1", port, in_memory=True, default_bucket="bucket")
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        patch.setenv("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
        # Beam would look for credentials five times, and sleep in between.
        patch.setattr("apache_beam.internal.gcp.auth._Credentials._credentials_init", True)
        yield Store("gs://bucket", ["--no_auth"])
    server.stop()


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    import boto3

    port, user, password = free_port(), "tester", "not-a-secret"
    settings = {"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": password}
    settings |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    folder, url = tmp_path_factory.mktemp("minio"), f"http://127.0.0.1:{port}"
    command = [program("minio"), "server", folder, "--address", f"127.0.0.1:{port}"]
    with serving(command, port, env=os.environ | settings):
        keys = {"aws_access_key_id": user, "aws_secret_access_key": password}
        client = boto3.client("s3", endpoint_url=url, region_name="us-east-1", **keys)
        client.create_bucket(Bucket="bucket")
        flags = [f"--s3_access_key_id={user}", f"--s3_secret_access_key={password}"]
        yield Store(
            "s3://bucket", [*flags, f"--s3_endpoint_url={url}", "--s3_region_name=us-east-1"]
        )


def prefix_on(server):
    """Returns a new prefix, which `pipeline.runtime.storage` is set up to reach."""
    from pipeline.runtime.runners import Runner

    Runner.from_flags(server.flags)
    return Store(f"{server.root}/{uuid.uuid4().hex}", server.flags)


@pytest.fixture
def gcs(gcs_server):
    return prefix_on(gcs_server)


@pytest.fixture
def s3(s3_server):
    return prefix_on(s3_server)


@pytest.fixture
def disk(tmp_path):
    return Store(str(tmp_path / "store"), [])


SLOW_S3 = pytest.param("s3", marks=pytest.mark.slow)


@pytest.fixture(params=["gcs", SLOW_S3])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["disk", "gcs", SLOW_S3])
def any_store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def traffic(monkeypatch):
    """Counts the HTTP requests of both stores' clients, and the bytes that they download."""
    counts, urlopen = Traffic(), HTTPConnectionPool.urlopen

    def counted(pool, method, *args, **options):
        response = urlopen(pool, method, *args, **options)
        counts.requests += 1
        counts.downloaded += int(response.headers.get("Content-Length", 0)) * (method == "GET")
        return response

    monkeypatch.setattr(HTTPConnectionPool, "urlopen", counted)
    return counts
