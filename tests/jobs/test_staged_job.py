"""The job and the wheel that DataflowRunner stages, replayed on Prism with a fresh worker."""

import contextlib
import subprocess
import sys

import grpc
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_job_api_pb2_grpc, beam_runner_api_pb2
from apache_beam.runners.pipeline_context import PipelineContext
from apache_beam.runners.portability import portable_runner
from apache_beam.transforms.environments import ExternalEnvironment

from pipeline.output import verification
from pipeline.output.publish import swap
from pipeline.runtime import storage
from pipeline.runtime.code_version import code_version
from tests.harness import checksums, run_job, table_text
from tests.servers import free_port, program, serving

pytestmark = pytest.mark.slow

ROWS = table_text(600) + "too,short\n"
WORKER = """
import os, sys, threading
import pipeline
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer

assert pipeline.__file__.startswith(os.getcwd())
FileSystems.set_options(PipelineOptions(["--no_auth"]))
_, server = BeamFnExternalWorkerPoolServicer.start(port=int(sys.argv[1]))
threading.Event().wait()
"""


@pytest.fixture
def staged(tmp_path, gcs, run):
    """Returns the staged job, and a folder in which the staged wheel is installed."""
    program("prism")
    storage.write(f"{gcs.root}/a.csv", ROWS.encode())
    status, _, errors = run(
        *("run", f"--input={gcs.root}/a.csv", f"--output={gcs.root}/out", "--label_column=y"),
        *("--runner=DataflowRunner", "--project=some-project", "--region=us-central1", *gcs.flags),
        *(f"--temp_location={gcs.root}/tmp", f"--template_location={gcs.root}/template"),
    )
    assert status == 0, errors
    files = {name.split("/")[-1]: one for name, one in storage.tree(f"{gcs.root}/tmp").items()}
    [wheel] = [name for name in files if name.endswith(".whl")]
    (tmp_path / wheel).write_bytes(storage.read(files[wheel].path))
    install = ["install", "--no-deps", "--no-index", "--target", "site", wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, cwd=tmp_path)
    job = beam_runner_api_pb2.Pipeline.FromString(storage.read(files["pipeline.pb"].path))
    return job, tmp_path / "site"


def replay(job, site):
    """Runs a job as it is, but with one worker process in place of Dataflow's containers."""
    job_port, worker_port = free_port(), free_port()
    worker = ExternalEnvironment(f"127.0.0.1:{worker_port}").to_runner_api(PipelineContext())
    for environment in job.components.environments.values():
        environment.urn, environment.payload = worker.urn, worker.payload
        del environment.dependencies[:]
    with contextlib.ExitStack() as stack:
        prism = [program("prism"), f"-job_port={job_port}", "-serve_http=false", "-log_level=error"]
        stack.enter_context(serving(prism, job_port))
        pool = [sys.executable, "-c", WORKER, worker_port]
        stack.enter_context(serving(pool, worker_port, cwd=site))
        channel = stack.enter_context(grpc.insecure_channel(f"127.0.0.1:{job_port}"))
        service = beam_job_api_pb2_grpc.JobServiceStub(channel)
        handle = portable_runner.JobServiceHandle(service, PipelineOptions([]))
        return portable_runner.PipelineResult(service, *handle.submit(job)).wait_until_finish()


def test_the_staged_job_gives_the_local_shards(tmp_path, gcs, staged):
    assert replay(*staged) == "DONE"
    manifest = swap.current(f"{gcs.root}/out").as_dict()
    assert manifest["rows"]["rejected"] == 1
    assert not list(verification.faults(f"{gcs.root}/out"))
    assert checksums(manifest) == run_job(tmp_path, ROWS, label="y").checksums


def test_a_worker_with_other_code_fails_at_once_and_names_both_versions(gcs, staged):
    job, site = staged
    with (site / "transforms/ops/numbers/scaling.py").open("a") as module:
        module.write("# Another commit.\n")
    both = f"code {code_version()[:12]}, and the workers have [0-9a-f]{{12}}"
    with pytest.raises(RuntimeError, match=both):
        replay(job, site)
    assert not storage.tree(f"{gcs.root}/out")
