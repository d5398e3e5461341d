"""Counts what is written: records, rows, the lengths of lists, and the lists that were cut."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from pipeline.output.manifest import Histogram
from transforms.analysis import analyzing
from transforms.columns.raw_column import inputs_for
from transforms.columns.tensors import Lists, Values
from transforms.features import preparing
from transforms.features.dag import Dag
from transforms.features.stored import StoredFeatures, fitted_nodes
from transforms.ops.interfaces import ATTENTION_MASK, Tokenizing


@dataclass
class Written:
    """The counts of some records.

    Attributes:
        lengths: The number of records for each feature and list length.
        cut: For each feature, the number of rows that exceeded its op's `length_limit`.
        not_finite: The NaNs and infinities in each feature that a user's function made.
    """

    records: int = 0
    rows: int = 0
    lengths: Counter[tuple[str, int]] = field(default_factory=Counter)
    cut: Counter[str] = field(default_factory=Counter)
    not_finite: Counter[str] = field(default_factory=Counter)

    @staticmethod
    def merge(parts: Iterable["Written"]) -> "Written":
        """Adds up counts."""
        total = Written()
        for part in parts:
            total.records += part.records
            total.rows += part.rows
            total.lengths.update(part.lengths)
            total.cut.update(part.cut)
            total.not_finite.update(part.not_finite)
        return total

    def histograms(self) -> dict[str, Histogram]:
        """Returns the lengths as the manifest has them."""
        histograms: dict[str, Histogram] = {}
        for (name, length), records in sorted(self.lengths.items()):
            histograms.setdefault(name, []).append([length, records])
        return histograms

    def add(self, records: int, features: Mapping[str, Values]) -> None:
        """Counts a batch of records."""
        self.records += records
        for name, values in features.items():
            if isinstance(values, Lists):
                self._add_lengths(name, values.lengths)

    def add_not_finite(self, features: Mapping[str, Values]) -> None:
        """Counts the NaNs and infinities in each float feature."""
        for name, values in features.items():
            while isinstance(values, Lists):
                values = values.items
            if values.dtype.kind == "f":
                self.not_finite[name] += int(np.count_nonzero(~np.isfinite(values)))

    def add_limited(
        self,
        raw: pa.Table,
        of_rows: Mapping[str, Values],
        of_records: Mapping[str, Values],
        dag: Dag,
        features: StoredFeatures,
        assets: str,
    ) -> None:
        """Counts the truncated rows of each feature that has a length limit.

        If a feature is padded to its limit, this also counts its lengths without the padding.
        """
        for name, feature in dag.features.items():
            node = feature.nodes[-1]
            if not (isinstance(node.op, Tokenizing) and (limit := node.op.length_limit)):
                continue
            ids = of_rows[name]
            if isinstance(ids, Lists):
                lengths = ids.lengths
            else:
                if ATTENTION_MASK in node.op.extras:
                    is_token = np.asarray(of_rows[f"{name}_{ATTENTION_MASK}"]) == 1
                else:
                    is_token = ids != features[name].fitted.get("pad_id", 0)
                lengths = (is_token * np.arange(1, limit + 1)).max(axis=1)
                if not isinstance(of_records[name], Lists):
                    self._add_lengths(name, lengths)
            if feature.prepared:
                self.cut[name] += int(raw[preparing.cut_column(feature)].to_numpy().sum())
                continue
            # Only a row that reaches the limit can have been cut, so only such rows are checked.
            is_full = lengths == limit
            if is_full.any():
                fitted = fitted_nodes([*feature.upstream, feature], features, assets)
                rows = raw.select([column.name for column in inputs_for(feature.columns)]).filter(
                    is_full
                )
                inputs = analyzing.inputs_of(node, rows, dag, fitted)
                self.cut[name] += int(np.sum(node.op.is_cut(inputs, fitted[node.id])))

    def _add_lengths(self, name: str, lengths: np.ndarray) -> None:
        sizes, counts = np.unique(lengths, return_counts=True)
        for size, count in zip(sizes.tolist(), counts.tolist(), strict=True):
            self.lengths[name, size] += count
