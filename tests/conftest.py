import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["NO_GCE_CHECK"] = "true"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
# Numba's cache does not tell code with bounds checks from code without, so tests have their own.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).with_name("__pycache__") / "numba")

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

pytest_plugins = ["tests.stores", "tests.pretrained"]

# As in the command line: full collections over TensorFlow's modules would take a third of the time.
gc.set_threshold(500_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which are not in the repository."""
    if not (folder := os.environ.get("RECORDMILL_DATA")):
        pytest.skip("RECORDMILL_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def run(capsys):
    """Runs a command in this process. Returns its status, its output and its errors."""
    from pipeline.cli import commands

    def call(*arguments):
        status = commands.execute([str(one) for one in arguments])
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def extended(monkeypatch):
    """Adds each file of tests/extensions by one line in its table."""
    from pipeline.config.splits import METHODS
    from pipeline.input.readers import FORMATS
    from pipeline.records import ENCODINGS
    from tests.extensions import first_word, fixed_width, largest, relative_length, tagged
    from transforms.ops import OPS

    monkeypatch.setitem(OPS, "first_word", first_word.FirstWord)
    monkeypatch.setitem(OPS, "relative_length", relative_length.RelativeLength)
    monkeypatch.setitem(METHODS, "largest", largest.LargestLast)
    monkeypatch.setitem(FORMATS, "fixed", fixed_width.FixedWidth)
    monkeypatch.setitem(ENCODINGS, "tagged", tagged.Tagged())


@pytest.fixture(autouse=True)
def only_job_tests_run_jobs(request, monkeypatch):
    if "jobs" not in request.path.parts:
        refuse = lambda *_: pytest.fail("A test that runs a job belongs in tests/jobs.")  # noqa: E731
        monkeypatch.setattr("apache_beam.Pipeline.run", refuse)
