"""Extracts from a plan the part that the stage Prepare needs."""

from collections.abc import Sequence

from pipeline.config.model import Config
from pipeline.config.uses import Role
from pipeline.plan import expressions, steps, timelines
from pipeline.plan.bound_config import BoundConfig
from pipeline.plan.prepare_plan import ColumnUse, PreparePlan, identity_columns
from pipeline.plan.timelines import Timeline
from transforms.columns import boxes
from transforms.columns.raw_column import RawColumn, inputs_for
from transforms.features.dag import Feature
from transforms.ops.interfaces import RejectsRows


def prepare_plan_of(plan: BoundConfig) -> PreparePlan:
    """Returns Prepare's plan. Raises a ConfigError if a history or split cannot use its columns."""
    config, columns, split = plan.config, plan.columns, plan.config.split
    only_label = plan.labels[0].column.name if len(plan.labels) == 1 else None
    split_column_name = split.deciding_column(only_label)
    split_column = columns[split_column_name] if split_column_name else None
    split_key = split.key if split.goes_by_key else None
    unit_columns = (
        split_key or config.shape.record_key or _image_with_boxes(config) or config.example_columns
    )
    ignored = set(split.ignore or ()) - {*config.example_columns, *config.label_sources}
    ignored_columns = [name for name in identity_columns(plan.spellings, split) if name in ignored]
    is_apart = split.copies == "apart" and not (config.has_own_key or config.shape_key)

    split_timeline = timelines.of_split(config, columns)
    history_timelines = timelines.of_histories(
        config, columns, {column.name for column in plan.inputs}
    )
    all_timelines = [*filter(None, [split_timeline]), *history_timelines]
    refusing_ops, required = _refusing_ops(plan), _required(plan, split_column, all_timelines)

    deciding_names = {
        *config.columns_for(Role.FILTERED | Role.PLACING | Role.SPLIT_COLUMN | Role.DEDUPE),
        *unit_columns,
        *ignored_columns,
        *plan.label_columns,
        *(column.name for column, _ in [*refusing_ops, *required]),
        *(column.name for feature in plan.dag.prepared for column in feature.inputs),
        *(column.name for pair in plan.dag.tagged for column in pair),
        *(column.name for timeline in all_timelines for column in timeline.columns),
    }
    join_keys = [column.name for table in plan.side_tables for column in table.ours.columns]
    read_names = config.lineage([*deciding_names, *join_keys, *config.shape.context_columns])
    sampled_rows = expressions.sampled_rows(config, columns)
    conditions = [*plan.conditions, *filter(None, [sampled_rows])]
    read_names = read_names.union(*(condition.lineage for condition in conditions))
    sql = {name: expression for name, expression in config.derive.items() if name in read_names}
    condition_names = [condition.name for condition in plan.conditions]
    return PreparePlan(
        input=config.input,
        boxes=config.boxes,
        spellings=plan.spellings,
        columns={
            name: column
            for name, column in columns.items()
            if name in sql or name not in config.derive
        },
        sql=sql | dict(zip(condition_names, config.conditions, strict=True)),
        side_tables=plan.side_tables,
        histories=list(config.history),
        timelines=all_timelines,
        rule_columns=[column for name, column in columns.items() if name in deciding_names],
        filters=config.column_filters,
        conditions=plan.conditions,
        labels=plan.labels,
        partial_labels=_partial_labels(plan),
        refusing_ops=refusing_ops,
        required=required,
        tagged=plan.dag.tagged,
        tokenized=plan.dag.prepared,
        dedupe=config.dedupe,
        split=split,
        split_column=split_column,
        unit_columns=unit_columns,
        ignored_columns=ignored_columns,
        places_copies_apart=is_apart,
        overlaps=_overlaps(config, unit_columns, ignored_columns, is_apart=is_apart),
        sample=config.sample,
        sampled_rows=sampled_rows,
        shape=plan.shape,
        steps=steps.of(plan),
        seed=config.seed,
        shuffles=config.output.shuffle,
        shuffles_groups=config.output.shuffle and plan.encoding.is_ranking,
        draws_folds=bool(plan.dag.supervised) and not config.transform_from,
        reuses_graph=bool(config.transform_from),
        scores=config.scores,
        has_past=bool(config.past),
        training_columns=plan.training_columns if config.scores or config.past else (),
        use=_column_use(plan),
    )


def features_requiring_values(plan: BoundConfig) -> list[tuple[RawColumn, Feature]]:
    """Returns the features that can neither fill nor store a missing value, with their columns."""
    requiring_values = []
    for feature in plan.dag.features.values():
        column = feature.column if feature.stores_gaps else None
        if column and (history := plan.config.history.get(column.name)):
            # A history's list has the missing values of its source, and an aggregate has none.
            column = None if history.aggregate else plan.columns[history.own_source or column.name]
        if column and not column.type.has_storable_gaps:
            requiring_values.append((column, feature))
    return requiring_values


def _required(
    plan: BoundConfig, split_column: RawColumn | None, all_timelines: list[Timeline]
) -> list[tuple[RawColumn, str]]:
    required = [(split_column, "decides the split, and is missing")] if split_column else []
    for name in plan.shape.placing_columns:
        required.append((plan.columns[name], "places the row in its group, and is missing"))
    for timeline in all_timelines:
        required.append((timeline.time, "places the row in its history, and is missing"))
    for column, feature in features_requiring_values(plan):
        op = feature.ops[0].op
        reason = f"is missing, and `{op}` cannot store that. Give {feature.name!r} a `fill`"
        required.append((column, reason))
    return required


def _refusing_ops(plan: BoundConfig) -> list[tuple[RawColumn, RejectsRows]]:
    first_ops = ((feature.column, feature.ops[0]) for feature in plan.dag.features.values())
    return [
        (column, op)
        for column, op in first_ops
        if column and isinstance(op, RejectsRows) and op.refuses_rows
    ]


def _partial_labels(plan: BoundConfig) -> list[Feature]:
    labels = (label.feature for label in plan.labels if label.feature)
    features = (feature for label in labels for feature in [*label.upstream, label])
    return [feature for feature in features if feature.partial_nodes]


def _overlaps(
    config: Config, unit_columns: Sequence[str], ignored_columns: list[str], *, is_apart: bool
) -> tuple[str, ...]:
    is_split_by_id = not config.lineage(unit_columns).isdisjoint(ignored_columns)
    may_separate_copies = config.has_given_splits or is_apart or is_split_by_id
    has_copies = not config.dedupe or ignored_columns
    content = ("content",) if may_separate_copies and has_copies else ()
    has_key = config.has_own_key or _image_with_boxes(config)
    return (*content, "unit") if config.has_given_splits and has_key else content


def _image_with_boxes(config: Config) -> tuple[str, ...]:
    """Returns the column that the boxes lie on, if any. Equal images are copies, whatever boxes."""
    has_boxes = boxes.CLASS_IDS in config.targets.labels
    return config.feature_sources.get(boxes.IMAGE, ()) if has_boxes else ()


def _column_use(plan: BoundConfig) -> ColumnUse:
    number_keys = [column for column in inputs_for(plan.lookup_keys) if not column.type.is_text]
    placing = inputs_for(plan.columns[name] for name in plan.shape.order_columns)
    beside_graph = [*number_keys, *placing, *inputs_for(plan.carried)]
    kept = dict.fromkeys(column.name for column in [*plan.inputs, *beside_graph])
    used = {*plan.config.columns_for(Role.USED), *(column.name for column in plan.inputs)}
    context = inputs_for([plan.columns[name] for name in plan.shape.context_columns])
    compared = {column.name for column in context}
    plain = [
        name
        for name, spelling in plan.spellings.items()
        if not (spelling.column_type.is_file or name in compared)
    ]
    return ColumnUse(tuple(kept), frozenset(plan.spellings.keys() - used), tuple(plain))
