"""Input past a stated limit is refused, and what is below it works."""

import pytest

from pipeline.config import loading
from pipeline.errors import ConfigError, DataError
from tests.harness import ALL_TRAIN, write
from tests.pretrained import as_jsonl
from tests.steps import Steps

ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)
)


@pytest.mark.parametrize(
    "text",
    ["features: &own {x: *own}", "features: " + "[" * 3000 + "]" * 3000, ALIASES],
    ids=["cyclic", "deep", "aliases"],
)
@pytest.mark.slow
def test_yaml_without_end(tmp_path, text):
    with pytest.raises(ConfigError, match="the limit of"):
        loading.load(write(tmp_path, {"config.yaml": text}) / "config.yaml")


def test_a_dict_that_holds_itself():
    config = {}
    config["features"] = config
    with pytest.raises(ConfigError, match="the limit of"):
        loading.load(config)


def last_of(tmp_path, step, count):
    """Returns the stored values of the last of some columns, each derived from the one before."""
    derive = {f"d{n + 1}": step.format(f"d{n}") for n in range(count)}
    config = {"derive": derive, "features": {f"d{count}": "keep"}, "split": ALL_TRAIN}
    columns = {"d0": "string" if "||" in step else "int"}
    return Steps(tmp_path, "d0\n1\n", columns=columns, **config).stored()[f"d{count}"].tolist()


def test_chains_of_derived_columns(tmp_path):
    assert last_of(tmp_path, "{0} + 1", 30) == [31]
    with pytest.raises(ConfigError, match="more than 100 operations"):
        last_of(tmp_path, "{0} + 1", 200)
    assert last_of(tmp_path, "{0} || {0}", 6) == [b"1" * 64]
    with pytest.raises(ConfigError, match="more than 100 times"):
        last_of(tmp_path, "{0} || {0}", 30)


def test_a_flat_sum_is_not_nested(tmp_path):
    assert last_of(tmp_path, " + ".join(["{0}"] * 150), 1) == [150]


def test_padding_has_a_limit_and_cutting_has_none(tmp_path, gpt):
    for op in {"op": "tokens"}, {"op": "tokens", "pretrained": gpt}:
        loading.load({"features": {"text": op | {"max_length": 10**9}}})
        with pytest.raises(ConfigError, match="at most 131,072"):
            loading.load({"features": {"text": op | {"max_length": 10**9, "pad": True}}})


LOOPS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
DOUBLING = (
    "{% set n = namespace(t='x') %}{% for a in range(60) %}{% set n.t = n.t ~ n.t %}{% endfor %}"
)
CONTENTS = "{% for m in messages %}{{ m.content }}{% endfor %}"


@pytest.mark.parametrize(
    ("template", "error"),
    [
        (LOOPS, ConfigError),
        (DOUBLING, ConfigError),
        ("{{ 'x' * 10**12 }}", ConfigError),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", ConfigError),
        ("{% if messages[0].content == 'a' %}" + LOOPS + "{% endif %}", DataError),
    ],
)
def test_a_chat_template_without_end(tmp_path, gpt, template, error):
    chat = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    op = {"op": "chat", "pretrained": gpt, "template": template + CONTENTS}
    with pytest.raises(error, match=r"the limit of|without end"):
        Steps(tmp_path, as_jsonl([{"chat": chat}]), features={"chat": op}, split=ALL_TRAIN)
