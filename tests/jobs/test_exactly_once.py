"""A runner that drops or repeats one element makes the run fail, or changes nothing."""

import contextlib
import io

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to
from PIL import Image

import pipeline
from pipeline.launch.launcher import Launch
from pipeline.runtime import beam_internals
from pipeline.runtime.exchange import Sizes
from pipeline.runtime.runners import Runner
from tests.harness import ROOT, Output, configured, run_job, table_text, write

PRIMITIVES = beam.ParDo, beam.GroupByKey, beam.Flatten, beam.Impulse, beam.CombinePerKey
SIZES = Sizes(block_bytes=1500, bucket_bytes=3000, shard_bytes=3000)
COUNT_TWICE = f"{ROOT}/tests/fixtures/count_twice.py:preprocessing_fn"

tampered = []


def tamper(element, copies):
    if tampered:
        return [element]
    tampered.append(copies)
    return [element] * copies


@contextlib.contextmanager
def faulty_runner(is_chosen=lambda _: False, copies=1):
    """Passes on the first element of one edge some number of times. Yields the names of all."""
    edges, apply = [], beam.Pipeline.apply
    state = {"inside": False}

    def apply_and_tamper(job, transform, inputs=None, label=None):
        if state["inside"] or not isinstance(transform, PRIMITIVES):
            return apply(job, transform, inputs, label)
        state["inside"] = True
        try:
            result = apply(job, transform, inputs, label)
            edges.append(f"{len(edges)} {result.producer.full_label}")
            if not is_chosen(edges[-1]):
                return result
            step = beam.FlatMap(tamper, copies).with_output_types(result.element_type)
            return result | "Tamper" >> step
        finally:
            state["inside"] = False

    tampered.clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(beam.Pipeline, "apply", apply_and_tamper)
        yield edges


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """A job with every optional step, and a calm run of it."""
    folder = tmp_path_factory.mktemp("edges")
    Image.new("L", (1, 1)).save(picture := io.BytesIO(), "PNG")
    header, *rows = table_text(60).splitlines()
    lines = [f"{header},p", *(f"{row},i.png" for row in [*rows, *rows[:5]]), "too,short"]
    inputs = write(folder, {"a.csv": "\n".join(lines), "i.png": picture.getvalue()})
    config = {
        "input": {"max_rejected": 0.1},
        "columns": {"p": "image"},
        "features": {"x": "z_score", "word": "vocabulary"},
        "label": "y",
        "group": {"by": "user"},
        "split": {"method": "random"},
        "output": {"shuffle": False, "num_shards": 1},
    }
    settings = configured(folder, inputs / "a.csv", config)

    def run(output):
        runner = Runner.from_flags([])
        Launch.of(settings, str(output), runner, overwrite=False, sizes=SIZES).run()

    with faulty_runner() as edges:
        run(folder / "calm")
    return run, essence(folder / "calm"), edges


def essence(folder):
    manifest = Output(folder).manifest
    return [manifest[key] for key in ("rows", "splits", "features", "baseline")], list(
        manifest["files"]
    )


def sweep(job, folder, copies, edges):
    """Returns the edges at which the fault went unnoticed, and did no harm."""
    (run, calm, _), harmless = job, []
    for number, edge in enumerate(edges):
        output = folder / str(number)
        with faulty_runner(edge.__eq__, copies), contextlib.suppress(Exception):
            run(output)
        assert tampered, edge
        if (output / "manifest.json").exists():
            assert essence(output) == calm, edge
            harmless.append(edge)
    return harmless


@pytest.mark.parametrize("copies", [0, 2])
def test_at_some_edges(job, tmp_path, copies):
    assert len(job[2]) > 80
    assert sweep(job, tmp_path, copies, job[2][3 + copies :: 25]) == []


@pytest.mark.slow
@pytest.mark.parametrize("copies", [0, 2])
@pytest.mark.parametrize("quarter", range(4))
def test_at_every_edge(job, tmp_path, copies, quarter):
    edges = job[2][quarter::4]
    harmless = sweep(job, tmp_path, copies, edges)
    print(f"{len(edges)} edges. The run ended with the right bytes at: {harmless}")
    assert len(harmless) < 4


def labels(rows):
    return "label\n" + "".join(f"{row}\n" for row in range(rows))


def test_a_functions_second_pass_must_see_all_of_train(tmp_path):
    def in_second_pass(edge):
        return edge.endswith("ApplySavedModel[Phase1]/ApplySavedModel")

    with faulty_runner(in_second_pass, 0), pytest.raises(pipeline.DataError, match="in pass 2 of"):
        run_job(tmp_path, labels(900), preprocessing_fn=COUNT_TWICE, sizes=SIZES)


@pytest.mark.slow
def test_two_grpc_workers_fit_a_function_on_all_of_train(tmp_path):
    text = "label,text\n" + "".join(f"{row},{'x' * 1000}\n" for row in range(240_000))
    flags = ["--direct_num_workers=2", "--direct_running_mode=multi_threading"]
    output = run_job(
        tmp_path, text, preprocessing_fn=COUNT_TWICE, split={"key": "label"}, flags=flags
    )
    [counts] = pipeline.Dataset(output.path).transform([{"label": 0}])["n2"]
    assert counts == output.counts["train"]


@pytest.mark.slow
def test_two_grpc_workers_lose_no_small_file(tmp_path):
    files = {f"{n}.csv": f"id,x\n{n},1\n{n},2\n" for n in range(1000)}
    flags = ["--direct_num_workers=2", "--direct_running_mode=multi_threading"]
    grpc, calm = (
        run_job(tmp_path, files, features={"id": "keep"}, split={"key": "id"}, flags=one)
        for one in (flags, [])
    )
    assert grpc.checksums == calm.checksums and grpc.manifest["rows"]["written"] == 2000


@pytest.mark.slow
def test_beam_alone_delivers_large_elements_without_its_timer():
    beam_internals.turn_off_flush_timer()
    flags = ["--direct_num_workers=2", "--direct_running_mode=multi_threading"]
    with beam.Pipeline("FnApiRunner", argv=flags) as job:
        large = job | beam.Create(range(80)) | beam.Map(lambda number: (number, bytes(5_000_000)))
        first = beam.pvalue.AsSingleton(large | beam.combiners.Count.Globally())
        assert_that(large | beam.Map(lambda pair, _: pair[0], first), equal_to(range(80)))
