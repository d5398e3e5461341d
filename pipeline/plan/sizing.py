"""Sizes a job's work by the bytes that rows will have after joins and histories."""

from dataclasses import replace

from pipeline.config.expressions import columns_in
from pipeline.input import readers
from pipeline.plan.infer.resolved import Resolved
from pipeline.runtime.exchange import Exchange, Sizes
from pipeline.runtime.scratch import Scratch

_USUAL_CELL_BYTES, _USUAL_ROW_BYTES = 8, 64
_MIN_BLOCK_BYTES = 2**16


def exchange_for(
    resolved: Resolved, scratch: Scratch, sizes: Sizes, workers: int, other_bytes: int = 0
) -> Exchange:
    """Returns an exchange whose blocks are smaller the more their rows grow.

    Args:
        other_bytes: The size of any input that is not in files.
    """
    config, growth = resolved.config, _growth(resolved)
    input_bytes = other_bytes + readers.expanded_bytes(config.input, resolved.sources)
    if past := resolved.past:
        input_bytes += readers.expanded_bytes(past.options, past.sources)
    # An append with no new file has not listed its side tables.
    side_tables = zip(config.side_tables, resolved.side_sources, strict=False)
    side_bytes = sum(readers.expanded_bytes(join, files) for join, files in side_tables)
    block_bytes = max(sizes.block_bytes // growth, min(sizes.block_bytes, _MIN_BLOCK_BYTES))
    total_bytes = input_bytes * growth + side_bytes
    return Exchange(scratch, replace(sizes, block_bytes=block_bytes), total_bytes, workers)


def _growth(resolved: Resolved) -> int:
    """Returns how many times larger a row becomes, by the sizes of the samples' cells."""
    config, cell_bytes = resolved.config, dict(resolved.cell_bytes)

    def bytes_of(name: str | None) -> float:
        return cell_bytes.get(name or "", _USUAL_CELL_BYTES)

    for name, sql in config.derive.items():
        cell_bytes[name] = max(map(bytes_of, columns_in(sql)))
    row_bytes = max(sum(map(bytes_of, config.columns)), _USUAL_ROW_BYTES)
    added_bytes = sum(map(bytes_of, config.joined_columns))
    added_bytes += sum(
        history.list_items * bytes_of(history.of) for history in config.history.values()
    )
    return 1 + int(added_bytes // row_bytes)
