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
REJECTED = "rejected"
WORK = ".recordmill"
"""Holds what runs have staged. It is gone once none is under way."""

_OURS = re.compile(
    r"config\.yaml|report\.html|[^/]+/data\.tfrecords-[^/]*"
    r"|(transform_fn|transformed_metadata|metadata|serving/1)/.*"
)


def shard_path(split: str, index: int, count: int, compression: str | None) -> str:
    """Returns the path of the shard number `index` of a split's `count`."""
    return f"{split}/data.tfrecords-{index:05}-of-{count:05}{'.gz' if compression else ''}"


def is_reserved(path: str) -> bool:
    """Whether a file that the manifest does not list would be taken for a part of the output."""
    return bool(_OURS.fullmatch(path))


def is_inside(path: str) -> bool:
    """Whether a path from a manifest stays within its folder."""
    return not {"", ".", ".."} & set(path.split("/")) and not re.search(r"[*?\[\\\0]", path)
