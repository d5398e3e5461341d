"""Makes a record of each piece of a long text. This step runs after the split."""

import numpy as np
import pyarrow as pa

from pipeline.plan.context import PrepareContext
from pipeline.prepare.chunk import Chunk
from pipeline.rows import hashing, row_index
from transforms.columns import arrays


def cut_into_pieces(chunk: Chunk, context: PrepareContext) -> Chunk:
    """Returns a chunk with one record for each piece of each row.

    The first piece keeps the row's hash, count and classes. The other pieces get new hashes, so
    that the shuffle separates them.
    """
    index = chunk.read_index()
    rows = chunk.values.table().take(index["position"])
    values, bounds = context.plan.shape.cut(rows)
    piece_counts, piece_numbers = np.diff(bounds), arrays.positions_in_runs(bounds)
    index, is_first = index.take(np.repeat(np.arange(len(rows)), piece_counts)), piece_numbers == 0

    hashes = index["id0"].to_numpy()
    changes = {
        "position": np.arange(len(index)),
        "rows": is_first.astype(np.int32),
        "size": index["size"].to_numpy() // np.repeat(piece_counts, piece_counts) + 1,
        "id0": np.where(
            is_first, hashes, hashing.draw(hashes, 0, hashing.PIECE_SALT, piece_numbers)
        ),
    }
    for name, column in changes.items():
        index = row_index.replaced(index, name, column)
    index = row_index.without_classes(index, pa.array(~is_first))
    return Chunk(chunk.number, context.scratch.put(values), context.scratch.put(index))
