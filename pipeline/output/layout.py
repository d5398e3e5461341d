"""The names of an output's files."""

import re

MANIFEST = "manifest.json"
CONFIG = "config.yaml"
REPORT = "report.html"
GRAPH = "transform_fn"
GRAPH_FOLDERS = (GRAPH, "transformed_metadata", "metadata")
SERVING = "serving/1"
LOOKUP = "lookup-{}.parquet"
LINKED_FILES = "linked_files.jsonl"
INPUT_FILES = "input_files.jsonl"
ROW_SAMPLES = "row_samples.jsonl"
"""Has a line for each run, with the lowest hashes of its rows."""

BUILD_ID = "build_id.txt"
"""Names the run that built the output. An append leaves it, and `--overwrite` replaces it."""

ROW_HASHES = "row-hashes.d"
"""Holds the hashes that appended rows are compared with. No split can have this name."""

REJECTED = "rejected"
WORK = ".recordmill"
"""Holds what runs have staged. It is removed when no run is under way."""

CHECKPOINTS = "checkpoints"
"""Holds a run's checkpoints, within its own folder."""

_RESERVED = re.compile(
    r"config\.yaml|report\.html|input_files\.jsonl|[^/]+/data\.tfrecords-[^/]*"
    r"|(transform_fn|transformed_metadata|metadata|serving/1)/.*"
)


def shard_path(split: str, index: int, count: int, compression: str | None, append: int = 0) -> str:
    """Returns a shard's path, such as `train/data.tfrecords-00002-of-00008`."""
    prefix, suffix = f"append{append:04}-" if append else "", ".gz" if compression else ""
    return f"{split}/data.tfrecords-{prefix}{index:05}-of-{count:05}{suffix}"


def is_reserved(path: str) -> bool:
    """Whether a file that the manifest does not list would be taken for a part of the output."""
    return bool(_RESERVED.fullmatch(path))


def is_inside(path: str) -> bool:
    """Whether a path from a manifest stays within its folder."""
    return not {"", ".", ".."} & set(path.split("/")) and not re.search(r"[*?\[\\\0]", path)
