"""Counts the lengths of list features as they are written, and the texts that were cut."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from pipeline.plan import Plan
from pipeline.stages.graph import Graph
from transforms import tensors
from transforms.fitting import Fitted
from transforms.graph import text_of
from transforms.ops.tokens import Tokens
from transforms.tensors import Lists

_Values = Mapping[str, tensors.Values]


@dataclass
class Lengths:
    """Rows by feature and length, and the rows of each feature that were cut."""

    counts: Counter[tuple[str, int]] = field(default_factory=Counter)
    cut: Counter[str] = field(default_factory=Counter)

    @staticmethod
    def merge(parts: Iterable["Lengths"]) -> "Lengths":
        total = Lengths()
        for part in parts:
            total.counts.update(part.counts)
            total.cut.update(part.cut)
        return total

    def histograms(self) -> dict[str, list[list[int]]]:
        """Returns each feature's [length, rows] pairs."""
        found: dict[str, list[list[int]]] = {}
        for (name, length), rows in sorted(self.counts.items()):
            found.setdefault(name, []).append([length, rows])
        return found

    def add(
        self, raw: pa.Table, of_rows: _Values, of_records: _Values, plan: Plan, graph: Graph
    ) -> None:
        lengths = {name: one.lengths for name, one in of_records.items() if isinstance(one, Lists)}
        for feature in plan.features:
            if isinstance(op := feature.ops[0], Tokens) and op.max_length:
                if isinstance(ids := of_rows[feature.name], Lists):
                    counts = ids.lengths
                else:
                    counts = ((ids != 0) * np.arange(1, op.max_length + 1)).max(1)
                    lengths.setdefault(feature.name, counts)
                # Only a row that is full can have been cut, so only those are tokenized again.
                if (full := counts == op.max_length).any():
                    column = raw[feature.column.name].filter(full)
                    text = text_of(feature, tensors.from_arrow(column, feature.column.spec))
                    values = graph.features[feature.name]["fitted"]
                    fitted = Fitted(feature.name, values, f"{graph.load().path}/assets")
                    self.cut[feature.name] += int(np.sum(op.is_cut(text, fitted)))
        for name, found in lengths.items():
            sizes, rows = np.unique(found, return_counts=True)
            self.counts.update(
                {(name, size): n for size, n in zip(sizes.tolist(), rows.tolist(), strict=True)}
            )
