import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["NO_GCE_CHECK"] = "true"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

pytest_plugins = ["tests.stores"]


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which are not in the repository."""
    if not (folder := os.environ.get("RECORDMILL_DATA")):
        pytest.skip("RECORDMILL_DATA is not set")
    return Path(folder).resolve()
