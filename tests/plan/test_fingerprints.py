import pytest

from pipeline.config.model import Config
from pipeline.input import sources
from pipeline.output.publish.destination import NewOutput
from pipeline.plan import fingerprints, infer
from pipeline.plan.graph_sources import graph_source_of
from pipeline.plan.plan import Plan
from pipeline.runtime.exchange import Sizes
from tests.harness import TABLE_FEATURES, configured, table_text, write
from transforms.columns.raw_column import RawColumn
from transforms.columns.spelling import Column
from transforms.ops.base import Op


def stages_of(folder, **changes):
    config = configured(None, folder, {"features": TABLE_FEATURES, "label": "y", **changes})
    resolved = infer.resolve(config, sources.find(config.input))
    plan, destination = Plan.of(resolved.config), NewOutput("output", "run")
    return fingerprints.of_stages(plan, resolved, graph_source_of(plan, None), destination, Sizes())


def changed(before, after):
    return [name for name in ("prepare", "fit", "write") if vars(before)[name] != vars(after)[name]]


@pytest.mark.parametrize(
    ("change", "stages"),
    [
        ({}, []),
        ({"output": {"num_shards": 3}}, ["write"]),
        ({"features": {**TABLE_FEATURES, "x": "min_max"}}, ["fit", "write"]),
        ({"features": {**TABLE_FEATURES, "user": "keep"}}, ["fit", "write"]),
        ({"label": {"column": "y", "classes": ["no"]}}, ["prepare", "fit", "write"]),
        ({"output": {"shuffle": False}}, ["prepare", "fit", "write"]),
        ({"seed": 1}, ["prepare", "fit", "write"]),
    ],
)
def test_a_key_changes_its_stage_and_those_after_it(tmp_path, change, stages):
    folder = write(tmp_path, table_text(30))
    assert changed(stages_of(folder), stages_of(folder, **change)) == stages


def test_the_input_and_the_code_change_every_stage(tmp_path, monkeypatch):
    folder = write(tmp_path, table_text(30))
    first = stages_of(folder)
    (folder / "a.csv").write_text(table_text(31))
    second = stages_of(folder)
    monkeypatch.setattr(fingerprints, "code_version", lambda: "another")
    assert len(changed(first, second)) == len(changed(second, stages_of(folder))) == 3


def test_the_names_of_classes_change_none(tmp_path, monkeypatch):
    folder = write(tmp_path, table_text(30))
    before = stages_of(folder, label={"column": "y", "classes": ["no"]})
    for kind in Op, Config, Column, RawColumn, sources.Source, Sizes:
        monkeypatch.setattr(kind, "__repr__", lambda _: "Renamed()")
    assert stages_of(folder, label={"column": "y", "classes": ["no"]}) == before
