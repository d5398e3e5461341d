"""The parsers in the graph against those of the job, on well and badly spelt cells."""

import datetime

import numpy as np
import pyarrow as pa
import pytest

from pipeline.input import parsing
from transforms import parse as in_graph
from transforms.columns import tensors
from transforms.columns.spelling import Column
from transforms.lazy import tf

ODD = ["", " ", "NA", "n/a", "?", "x", "1 2", "--1", "1e", "-200", "-200.0", "none", "[", "%", "$"]
NUMBERS = ["0", "-0.0", "+5", "1.", ".5", "1E3", "1e400", "3e38", "4e38", "inf", "-Infinity", "nan"]
NUMBERS += ["\u22123", " 7 ", "1.0", "1,5", "1,234", "1.234,5", "1 234", "1'234", "12,34", "0x10"]
NUMBERS += [
    str(sign * (2**power + step)) for sign in (1, -1) for power in (53, 63) for step in (-1, 0, 1)
]
TIMES = ["2023-02-29", "2024-02-29", "2024-13-01", "2024-01-01 24:00", "2024-01-01T10:61", "now"]
TIMES += ["202411", "2024111"]
ISO = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y-%m", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ"]
ISO += ["%Y-%m-%dT%H:%M:%S.%f+05:30", "%Y-%m-%d %H:%M:%S-0800", "%Y-%m-%d %H:%M:%S UTC"]
PATTERNS = ["%d/%m/%Y", "%m-%d-%y %I:%M %p", "%b %d, %Y", "%d %B %Y %H:%M:%S", "%Y.%j"]
PATTERNS += ["%a %d-%b-%y %H:%M:%S.%f %z", "%b %Y"]


def numbers(random, form="{}", decimal=".", thousands=""):
    values = random.normal(size=30) * 10.0 ** random.integers(-3, 9, 30)
    texts = [f"{value:_.{random.integers(4)}f}" for value in values]
    marked = [one.replace(".", decimal).replace("_", thousands) for one in texts]
    return [*map(form.format, marked), *map(form.format, NUMBERS), *NUMBERS]


def times(random, *patterns):
    zone = datetime.timezone(datetime.timedelta(hours=-3))
    seconds = random.integers(-(10**9), 3 * 10**9, 12)
    moments = [datetime.datetime.fromtimestamp(one + 0.25, zone) for one in seconds]
    return [*(moment.strftime(one) for moment in moments for one in patterns), *TIMES]


def lists(random, form, separator, items):
    joined = (separator.join(random.choice(items, random.integers(5))) for _ in range(40))
    return list(map(form.format, joined))


def spellings(seed):
    """Returns columns, each with cells in its own spelling and in others."""
    random = np.random.default_rng(seed)
    found = []
    for kind in "float", "float64", "int":
        found += [
            ({"type": kind}, numbers(random)),
            ({"type": kind, "missing": ["-200", "?"], "replace": {"x": "1"}}, numbers(random)),
            ({"type": kind, "decimal": ","}, numbers(random, decimal=",")),
            ({"type": kind, "thousands": "."}, numbers(random, decimal=",", thousands=".")),
            ({"type": kind, "thousands": " "}, numbers(random, thousands="\u00a0")),
            ({"type": kind, "unit": "$", "thousands": ","}, numbers(random, "(${})", ".", ",")),
            ({"type": kind, "unit": "%"}, numbers(random, "{} %")),
        ]
    counts = [*map(str, random.integers(-(10**9), 2 * 10**12, 20)), "1700000000", "1.5"]
    words, items = ["a", "b c", " d", "", "é"], ["1", "2.5", "", "NA", " 3"]
    matrices = ["[[1, 2], [3, 4]]", "[1, 2, 3, 4]", "[[1, 2, 3], [4]]", "[[1, 2]]", "[]", "[1]"]
    found += [
        ({"type": "bool"}, ["true", "T", "Yes", "n", "0", "1.0", "2", "FALSE "]),
        ({"type": "string", "missing": ["?"], "replace": {"x": "a"}}, words),
        ({"type": "timestamp"}, times(random, *ISO)),
        ({"type": "timestamp", "wide": True, "zone": "America/St_Johns"}, times(random, *ISO)),
        ({"type": "timestamp", "wide": True, "format": "epoch_ms"}, counts),
        ({"type": "timestamp", "format": "excel", "zone": "+09:00"}, ["45000", "45000.75"]),
        ({"type": "float", "wide": True}, numbers(random)),
        *(({"type": "timestamp", "format": one}, times(random, one)) for one in PATTERNS),
        (
            {"type": "timestamp", "other_formats": PATTERNS[:2], "first_year": 1930},
            times(random, "%Y-%m-%d", *PATTERNS[:2]),
        ),
        *(({"type": "timestamp", "format": one}, counts) for one in ("epoch", "epoch_ms")),
        ({"type": "timestamp", "format": "excel"}, ["45000", "45000.75", "0.5", "-1", "3e6"]),
        ({"type": "string", "separator": "|"}, lists(random, "{}", "|", words)),
        ({"type": "string", "separator": " "}, lists(random, "{}", "  ", words)),
        ({"type": "float", "separator": ";"}, lists(random, "{}", ";", items)),
        ({"type": "float", "separator": " ", "shape": [2]}, lists(random, "[{}]", " ", items)),
        ({"type": "int", "shape": [None]}, lists(random, "[{}]", ", ", ["1", "-20", "null", "x"])),
        ({"type": "string", "shape": [None]}, lists(random, "[{}]", ",", ['"a,b"', '""', "null"])),
        ({"type": "string", "shape": [None]}, lists(random, "[{}]", ", ", ["'a'", "'b c'"])),
        ({"type": "float", "shape": [None]}, ["[1,2,]", "[1.50]", "7"]),
        ({"type": "float64", "shape": [2, 2]}, matrices),
        ({"type": "float", "shape": [None, 2]}, matrices),
        ({"type": "timestamp", "separator": "|"}, lists(random, "{}", "|", TIMES[:2])),
    ]
    return [(column, [*cells, *ODD]) for column, cells in found]


def rows_of(raw, column):
    cleaned = parsing.raw_column("", column).cleaned_tensor(raw)
    if column.column_type.is_fractional and cleaned.dtype == tf.int64:
        cleaned = tf.ragged.map_flat_values(tf.bitcast, cleaned, tf.float64)
    rows = cleaned.to_list() if isinstance(cleaned, tf.RaggedTensor) else cleaned.numpy().tolist()
    return list(map(repr, rows))


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(one, marks=pytest.mark.slow) for one in (1, 2))]
)
@pytest.mark.slow
def test_they_give_the_same_values_and_refuse_the_same_cells(seed):
    differences = []
    for settings, cells in spellings(seed):
        column = Column(**settings)
        found = in_graph.parse(tf.constant(cells), column)
        parsed = parsing.parse(pa.array(cells), column)
        faulty, raw_column = parsed.faulty, parsing.raw_column("", column)
        values = iter(
            rows_of(tensors.raw_tensor(parsed.values.filter(~faulty), raw_column), column)
        )
        ours = zip(rows_of(found.values, column), found.faulty.numpy(), strict=True)
        for cell, is_faulty, (row, refused) in zip(cells, faulty, ours, strict=True):
            expected = "error" if is_faulty else next(values)
            if expected != ("error" if refused else row):
                differences.append((settings, cell, expected, "error" if refused else row))
    assert not differences


def test_a_fraction_in_a_list_of_strings_is_refused_and_not_read_otherwise():
    cells = tf.constant(["[1.50, 2]", '["a", 2e1]', '["1.50", 2]'])
    found = in_graph.parse(cells, Column(type="string", shape=[None]))
    assert found.faulty.numpy().tolist() == [True, True, False]
