"""An op or a format that is written as docs/architecture.md says needs nothing else."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline import readers
from pipeline.readers.base import Cells
from pipeline.readers.lines import LineReader
from pipeline.readers.syntax import Stretch
from tests.harness import ALL_TRAIN, TINY, mill
from transforms.ops import OPS
from transforms.ops.base import NumberOp, per_feature


class Centre(NumberOp):
    times: float = 1

    @property
    def needs(self):
        return "moments"

    def fit(self, fitting):
        return {"mean": fitting.numbers.mean}

    def apply_to_block(self, block, fitted):
        return (block - per_feature([one["mean"] for one in fitted])) * self.times


class FixedWidth(LineReader):
    suffixes = (".fixed",)

    def read(self, block):
        stretch = Stretch(block.parcel.read(), self.syntax)
        records, lines = self.records(block.source, stretch, block.first_line)
        spans = {"id": (0, 4), "x": (4, 10)}
        cells = {name: pc.utf8_slice_codeunits(records, *span) for name, span in spans.items()}
        yield Cells(block.source, pa.table(cells), lines, records)


def test_a_new_op_and_a_new_format_are_one_line_of_registration_each(tmp_path, monkeypatch):
    monkeypatch.setitem(OPS, "centre", Centre)
    monkeypatch.setitem(readers.FORMATS, "fixed", FixedWidth)
    files = {"a.fixed": "".join(f"{row:4}{row**2:6}\n" for row in range(200))}
    features = {"id": "keep", "x": {"op": "centre", "times": 2}}
    stored = mill(tmp_path, files, features=features, split=ALL_TRAIN, sizes=TINY).stored()
    assert sorted(stored["id"]) == list(range(200))
    squares = stored["id"] ** 2
    np.testing.assert_allclose(stored["x"], 2 * (squares - squares.mean()), rtol=1e-6)
