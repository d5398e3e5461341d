"""Runs the product, and reads what it wrote with TensorFlow alone."""

import io
import json
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

import pipeline
from pipeline.config import loading
from pipeline.input import readers, sources
from pipeline.input.readers.lines import LineReader
from pipeline.launch import launcher
from pipeline.plan import infer
from pipeline.plan.plan import Plan
from pipeline.prepare.reading.validate import validate
from pipeline.runtime.exchange import Sizes
from pipeline.runtime.runners import Runner
from transforms.lazy import tf, tft

ROOT = Path(__file__).parents[1]
TINY = Sizes(block_bytes=700, bucket_bytes=600, shard_bytes=2500, fan_out=4)
ALL_TRAIN = {"ratios": {"train": 1}}
APART = {"copies": "apart"}
"""For tables of a few distinct rows, whose copies could not be kept together."""


def write(folder, files):
    """Writes one CSV, or files by name, into a new folder. Returns that."""
    folder = Path(tempfile.mkdtemp(prefix="input", dir=folder))
    for name, content in (files if isinstance(files, dict) else {"a.csv": files}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def zipped(members):
    """Returns the bytes of a zip archive."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def stating_size(archive, size):
    """Returns an archive whose every member claims to unpack to a size."""
    stated = struct.pack("<I", size)
    return re.sub(rb"(PK\x01\x02.{20}).{4}", lambda found: found[1] + stated, archive, flags=re.S)


def configured(folder, files, config):
    if files is None:
        return loading.load(config)
    path = files if isinstance(files, Path) else write(folder, files)
    return loading.load({**config, "input": {"files": str(path), **config.get("input", {})}})


@dataclass
class Output:
    path: Path
    notes: str = ""

    @property
    def manifest(self):
        return json.loads((self.path / "manifest.json").read_text())

    @property
    def warnings(self):
        """The text of all warnings and mends."""
        mends = [finding["message"] for finding in self.findings if finding["outcome"] == "mend"]
        return "\n".join([*self.manifest["warnings"], *mends])

    @property
    def findings(self):
        return self.manifest.get("findings", [])

    @property
    def codes(self):
        return [finding["code"] for finding in self.findings]

    def noticed(self, code):
        """Returns the columns of all findings with a code."""
        alike = (finding for finding in self.findings if finding["code"] == code)
        return [name for finding in alike for name in finding.get("columns", ())]

    @property
    def checksums(self):
        return checksums(self.manifest)

    @property
    def counts(self):
        return {name: split["records"] for name, split in self.manifest["splits"].items()}

    @property
    def rejects(self):
        files = sorted(self.path.glob("rejected/*.jsonl"))
        return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]

    def fitted(self, name):
        return self.manifest["features"][name]["fitted"]

    def records(self, split="train"):
        paths = [str(self.path / one["path"]) for one in self.manifest["splits"][split]["shards"]]
        compression = (self.manifest["compression"] or "").upper()
        return list(tf.data.TFRecordDataset(paths, compression).as_numpy_iterator())

    def stored(self, split="train"):
        spec = tft.TFTransformOutput(str(self.path)).transformed_feature_spec()
        parsed = tf.io.parse_example(self.records(split), spec)
        return {name: values.numpy() for name, values in parsed.items()}


def checksums(manifest):
    return {one["path"]: one["sha256"] for s in manifest["splits"].values() for one in s["shards"]}


def run_job(
    folder,
    files=None,
    *,
    to=None,
    flags=(),
    sizes=Sizes(),
    overwrite=False,
    append=False,
    cache=None,
    **config,
):
    """Runs the real Beam job."""
    output = to or Path(tempfile.mkdtemp(prefix="output", dir=folder))
    settings, runner = configured(folder, files, config), Runner.from_flags(flags)
    options = {
        "overwrite": overwrite,
        "append": append,
        "cache": cache and str(cache),
        "sizes": sizes,
    }
    notes = []
    launcher.Launch.of(settings, str(output), runner, **options).run(explain=notes.append)
    return Output(output, "\n".join(notes))


@dataclass
class Reading:
    config: object
    values: dict
    lines: list
    rejects: list
    filtered: int
    findings: tuple

    @property
    def codes(self):
        return [finding.code for finding in self.findings]

    @property
    def warnings(self):
        return "\n".join(finding.message for finding in self.findings)

    @property
    def types(self):
        return {name: column.type for name, column in self.config.columns.items()}


def read(folder, files, *, block_bytes=2**20, **config):
    """Infers from the sample alone, and reads and parses without Beam. A missing number is None.

    Any number of rows may be rejected, unless the config says otherwise.
    """
    config["input"] = {"max_rejected": 1, **config.get("input", {})}
    settings = configured(folder, files, config)
    resolved = infer.resolve(settings, sources.find(settings.input))
    with resolved.stops_first():
        plan = Plan.of(resolved.config)
    reader = readers.reader_for(plan.config.input, plan.spellings)
    parts = [
        validate(cells, plan.prepare, resolved.tokenizers)
        for one in resolved.sources
        for cells in _cells(reader, one, block_bytes)
    ]
    values = pa.concat_tables(part.values for part in parts).to_pydict()
    return Reading(
        plan.config,
        {name: [_or_none(value) for value in column] for name, column in values.items()},
        np.concatenate([part.lines for part in parts]).tolist(),
        [row for part in parts for row in part.rejects.to_pylist()],
        sum(part.filtered for part in parts),
        plan.config.checks.passed(
            [*resolved.findings, *(finding for part in parts for finding in part.findings)]
        ),
    )


def _or_none(value):
    return None if value != value or value == -(2**63) else value


def _cells(reader, source, size):
    if not (isinstance(reader, LineReader) and reader.seekable(source) and source.size):
        return reader.cells(source, size)
    scans = [reader.scan(source, start, start + size) for start in range(0, source.size, size)]
    return (cells for block in reader.join(source, scans) for cells in reader.cells_of(block))


def command(*arguments, python=sys.executable, **options):
    """Runs `python -m pipeline ...` in a new process."""
    options = {"cwd": ROOT, "capture_output": True, "text": True, **options}
    return subprocess.run([python, "-m", "pipeline", *map(str, arguments)], **options)


def table_text(rows, seed=0):
    """Returns a CSV with an id, a user, a day, a number, a word and a class."""
    random = np.random.default_rng(seed)
    lines = [
        f"{index},u{random.integers(rows // 4 + 1)},2024-01-{random.integers(1, 29):02},"
        f"{random.normal(5, 2):.3f},w{random.zipf(1.6) % 30},{random.choice(['no'] * 4 + ['yes'])}"
        for index in range(rows)
    ]
    return "\n".join(["id,user,day,x,word,y", *lines]) + "\n"


TABLE_FEATURES = {"id": "keep", "x": "z_score", "word": "vocabulary"}


def adult_config(data):
    settings = loading.parse_yaml((ROOT / "examples/adult.yaml").read_text(), "adult.yaml")
    files = {"train": f"{data}/adult/adult.data", "test": f"{data}/adult/adult.test"}
    return {**settings, "input": {**settings["input"], "files": files}}


def example(folder, name, source):
    """Runs a config of examples/ beside the files of a data set."""
    work = Path(tempfile.mkdtemp(dir=folder))
    for file in Path(source).iterdir():
        (work / file.name).symlink_to(file)
    pipeline.build(shutil.copy(ROOT / "examples" / name, work), work / "built")
    return Output(work / "built")
