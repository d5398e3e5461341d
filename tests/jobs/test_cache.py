"""`--cache`: a run that uses it equals one that does not."""

import errno
import os
import shutil
import threading

import pytest
from PIL import Image

from pipeline.config.model import Config
from pipeline.errors import DataError
from pipeline.output import verification
from pipeline.output.checkpoints.checkpoint import Checkpoint
from pipeline.output.publish import swap
from tests.harness import TABLE_FEATURES, TINY, checksums, run_job, table_text, write
from tests.jobs.test_runners import on_flink
from tests.steps import Steps

ROWS = table_text(120) + "too,short\n5,u1,2024-01-02,1.5,w1,no\n900,u2,never,1.5,w1,no\n"
BASE = {"features": TABLE_FEATURES, "label": "y", "input": {"max_rejected": 0.1}}
FUNCTION = "def fn(raw):\n    return {'twice': raw['x'] * 2}\n"


def with_features(**features):
    return {"features": TABLE_FEATURES | features}


def with_input(**options):
    return {"input": BASE["input"] | options}


# Each change, and whether it can use what BASE has cached.
CHANGES = [
    (with_features(x="min_max"), True),
    (with_features(user="vocabulary"), True),
    ({"features": {"word": "vocabulary"}}, False),  # `keep` of an int has rejected its gaps.
    ({"features": {"id": "keep"}}, True),
    (with_features(day={"op": "calendar", "part": "day"}), False),  # It has a bad cell.
    (with_features(word="target_mean"), False),
    ({"features": TABLE_FEATURES | {"*": "infer"}, "drop": ["day"]}, True),
    ({"derive": {"twice": "x * 2"}, **with_features(twice="z_score")}, True),
    ({"derive": {"cut": "x * 2"}, "filters": [{"where": "cut > 9"}]}, False),
    ({"derive": {"cut": "x * 3"}, "filters": [{"where": "cut > 9"}]}, False),
    ({"preprocessing_fn": "FOLDER/fn.py:fn", "drop": ["day"]}, True),
    ({"transform_from": "FOLDER/earlier", "features": None, "past": [], "carry": "user"}, False),
    ({"output": {"format": "sequence_example"}}, True),
    ({"output": {"num_shards": 2, "compression": "gzip"}}, True),
    ({"output": {"shuffle": False}}, False),
    ({"label": "user"}, False),
    ({"label": {"column": "y", "classes": ["yes", "no"]}}, False),
    ({"weight": "x", "features": {"id": "keep"}}, False),
    ({"columns": {"x": "int"}, **with_input(max_rejected=1)}, False),
    ({"columns": {"word": {"missing": ["w1"]}}}, False),
    (with_input(limit=50), False),
    (with_input(missing=["w2"]), False),
    ({"join": {"files": "FOLDER/side.csv", "key": "word"}, **with_features(size="z_score")}, False),
    (
        {
            "history": {"n": {"by": "user", "order_by": "id", "aggregate": "count"}},
            **with_features(n="keep"),
        },
        False,
    ),
    ({"filters": [{"column": "x", "min": 4}]}, False),
    ({"dedupe": ["id"]}, False),
    ({"split": {"seed": 1}}, False),
    ({"split": {"key": "user"}}, False),
    ({"split": {"method": "stratified"}}, False),
    ({"group": {"by": "user"}}, False),
    ({"windows": {"order_by": ["id", "x"], "length": 2, "every": "row"}, "label": "x"}, False),
    ({"checks": {"allow": {"few_keys": True}}}, True),
    ({"seed": 1}, False),
    ({"sample": {"keep": 0.5}}, False),
    ({"ids_from": "FOLDER/earlier"}, True),
]


def result_of(output):
    """Returns all that a run has decided, with the records as their checksums."""
    manifest = {key: one for key, one in output.manifest.items() if key not in ("run", "files")}
    return manifest, output.rejects


@pytest.fixture(scope="module")
def cached(tmp_path_factory):
    """A folder with an input, the files that some changes name, and the cache of BASE."""
    folder = tmp_path_factory.mktemp("cached")
    source = write(folder, ROWS).rename(folder / "input")
    (folder / "fn.py").write_text(FUNCTION)
    (folder / "side.csv").write_text("word,size\nw1,3\nw2,4\n")
    assert not run_job(folder, source, to=folder / "earlier", cache=folder / "cache", **BASE).notes
    return folder


def test_the_changes_cover_every_key():
    tested_with_images = {"boxes"}
    changed = {key for change, _ in CHANGES for key in change}
    assert changed | tested_with_images == Config.model_fields.keys()


@pytest.mark.slow
@pytest.mark.parametrize(("change", "is_reused"), CHANGES, ids=lambda one: str(one)[:60])
def test_a_cached_run_equals_a_fresh_one(cached, change, is_reused):
    def located(value):
        if isinstance(value, dict):
            return {key: located(one) for key, one in value.items()}
        return value.replace("FOLDER", str(cached)) if isinstance(value, str) else value

    config, source = BASE | located(change), cached / "input"
    output = run_job(cached, source, cache=cached / "cache", **config)
    assert result_of(output) == result_of(run_job(cached, source, **config))
    assert ("The cache has these 123 rows" in output.notes) == is_reused


@pytest.mark.slow
@pytest.mark.parametrize("changed", ["a.csv", "b.csv", "side.csv", "0.png"])
def test_a_changed_file_is_read_again(tmp_path, changed):
    folder = write(
        tmp_path, {"a.csv": "k,image\n1,0.png\n2,0.png\n", "side.csv": "k,v\n1,5\n2,6\n"}
    )
    Image.new("RGB", (2, 2)).save(folder / "0.png")
    config = {
        "input": {"files": f"{folder}/[ab].csv"},
        "columns": {"image": "image"},
        "join": {"files": f"{folder}/side.csv", "key": "k"},
        "split": {"ratios": {"train": 1}},
    }
    before = run_job(tmp_path, cache=tmp_path / "cache", **config)
    if changed == "0.png":
        Image.new("RGB", (3, 3)).save(folder / changed)
    else:
        (folder / changed).write_text(
            "k,v\n1,5\n2,5\n" if changed == "side.csv" else "k,image\n1,0.png\n"
        )
    after = run_job(tmp_path, cache=tmp_path / "cache", **config)
    assert (
        result_of(after) == result_of(run_job(tmp_path, **config))
        and after.checksums != before.checksums
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", ["hash", "stratified"])
def test_all_folds_share_one_entry(tmp_path, method):
    source, side = write(tmp_path, ROWS), write(tmp_path, "word,size\nw1,3\nw2,4\n")
    for fold in range(3):
        config = BASE | with_features(word="target_mean", size="z_score") | {"sizes": TINY}
        config |= {
            "split": {"method": method, "folds": 3, "fold": fold},
            "join": {"files": str(side), "key": "word"},
        }
        output = run_job(tmp_path, source, cache=tmp_path / "cache", **config)
        assert result_of(output) == result_of(Steps(tmp_path, source, **config).output())
        assert ("The cache has" in output.notes) == bool(fold)
    assert len(list(tmp_path.glob("cache/*/*/*/checkpoint"))) == 1


@pytest.mark.slow
def test_rows_that_contradict_a_new_features_type_are_not_taken_from_the_cache(tmp_path):
    rows = [f"{n},{n % 7},{n % 5},{n / 8}" for n in range(60_000)]
    rows[40_001] = "40001,007,1,0.1"
    source, cache = write(tmp_path, "id,code,fine,x\n" + "\n".join(rows)), tmp_path / "cache"
    run_job(tmp_path, source, cache=cache, features={"id": "z_score"})
    for name in "fine", "code":
        features = {"id": "z_score", name: "vocabulary"}
        output = run_job(tmp_path, source, cache=cache, features=features)
        assert result_of(output) == result_of(run_job(tmp_path, source, features=features))
        assert output.notes.startswith("The cache has" if name == "fine" else "Rows beyond")


@pytest.mark.parametrize(
    "damage",
    ["bytes", *(pytest.param(one, marks=pytest.mark.slow) for one in ("absent", "checkpoint"))],
)
def test_a_damaged_entry_is_built_again(tmp_path, cached, damage, run):
    cache = shutil.copytree(cached / "cache", tmp_path / "moved")
    for file in cache.glob(f"*/*/*/{'checkpoint' if damage == 'checkpoint' else '000000'}"):
        file.unlink() if damage == "absent" else file.write_bytes(file.read_bytes()[::-1])
    output = run_job(tmp_path, cached / "input", cache=cache, **BASE)
    assert "is damaged, so it is built again" in output.notes
    assert output.checksums == checksums(swap.current(str(cached / "earlier")).as_dict())
    assert "The cache has" in run_job(tmp_path, cached / "input", cache=cache, **BASE).notes


@pytest.mark.slow
def test_the_command_prints_the_caches_size_and_passes_it_over_in_the_input(tmp_path, run):
    source = write(tmp_path, table_text(50))
    for name in "ab":
        status, out, err = run(
            "run", "--input", source, "--cache", source / "cache", "--output", tmp_path / name
        )
        assert status == 0 and "kB in 1 entry." in out and ("The cache has" in err) == (name == "b")


@pytest.mark.slow
def test_two_runs_share_a_cache_at_once(tmp_path):
    source, outputs = write(tmp_path, ROWS), []

    def job():
        outputs.append(run_job(tmp_path, source, cache=tmp_path / "cache", **BASE))

    threads = [threading.Thread(target=job) for _ in "ab"]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    job()
    assert result_of(outputs[0]) == result_of(outputs[1]) == result_of(outputs[2])
    assert "The cache has" in outputs[2].notes


def test_a_cache_that_cannot_be_written_fails_before_the_input_is_read(tmp_path):
    with pytest.raises(DataError, match="The storage failed"):
        run_job(tmp_path, ROWS, cache=os.devnull, **BASE)


@pytest.mark.slow
@pytest.mark.parametrize("scratch_is_remote", [False, True])
def test_a_cache_on_an_object_store(tmp_path, store, cached, scratch_is_remote):
    flags = [*store.flags, *[f"--temp_location={store.root}/tmp"] * scratch_is_remote]
    options = {"cache": f"{store.root}/cache", "flags": flags, **BASE}
    expected = checksums(swap.current(str(cached / "earlier")).as_dict())
    for name in "ab":
        notes = run_job(tmp_path, cached / "input", to=f"{store.root}/{name}", **options).notes
        assert ("The cache has" in notes) == (name == "b")
        assert checksums(swap.current(f"{store.root}/{name}").as_dict()) == expected
    assert not list(verification.faults(f"{store.root}/b"))


@pytest.mark.slow
def test_flink_fills_a_cache_and_uses_it(tmp_path, cached, capfd):
    for fold in 0, 1:
        (folder := tmp_path / str(fold)).mkdir()
        config = (
            BASE | with_input(files=str(cached / "input")) | {"split": {"folds": 2, "fold": fold}}
        )
        output = on_flink(folder, config, "--cache", tmp_path / "cache")
        assert ("The cache has" in capfd.readouterr().err) == bool(fold)
        assert output.checksums == run_job(tmp_path, **config).checksums


@pytest.mark.slow
@pytest.mark.parametrize("mishap", ["deleted", "full"])
def test_a_build_goes_on_without_its_cache(tmp_path, monkeypatch, mishap):
    cache, write_checkpoint = tmp_path / "cache", Checkpoint.write

    def write_badly(checkpoint, path):
        if str(cache) in path:
            shutil.rmtree(cache)
            code = errno.ENOSPC if mishap == "full" else errno.ENOENT
            raise OSError(code, os.strerror(code), path)
        write_checkpoint(checkpoint, path)

    monkeypatch.setattr(Checkpoint, "write", write_badly)
    output = run_job(tmp_path, ROWS, cache=cache, **BASE)
    assert "cache_unavailable" in output.codes
    assert output.checksums == run_job(tmp_path, ROWS, **BASE).checksums
