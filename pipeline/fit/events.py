"""Makes a count of values see each event once, however many histories list it."""

import dataclasses

import numpy as np

from pipeline.plan.plan import Plan
from pipeline.plan.timelines import fresh_column
from pipeline.prepare.taking import ranges_of
from transforms.analysis.analyzing import TrainBucket
from transforms.columns import arrays
from transforms.features.dag import Analyzer
from transforms.summaries.counts import TokenCounts


def each_once(train: TrainBucket, analyzer: Analyzer, plan: Plan) -> TrainBucket:
    """Cuts the lists that an analyzer counts to the items that no earlier list has held.

    If the analyzer also counts the column that a list is made of, the list adds nothing.
    """
    if not isinstance(analyzer.summary, TokenCounts):
        return train
    columns = (plan.dag.feature_of(node).column for node in analyzer.inputs)
    rows, names = train.rows, {column.name for column in columns if column}
    for name in sorted(names & plan.config.history.keys()):
        if (history := plan.config.history[name]).list_items:
            items, bounds = arrays.unlisted(rows[name])
            fresh = 0 if history.own_source in names else rows[fresh_column(name)].to_numpy()
            stops = np.ascontiguousarray(bounds[1:])
            lists = ranges_of(arrays.plain(items), stops - fresh, stops)
            rows = rows.set_column(rows.column_names.index(name), name, lists)
    return dataclasses.replace(train, rows=rows)
