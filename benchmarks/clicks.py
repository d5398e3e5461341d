"""The click benchmark: Recordmill, its peers and the floor, in turn on the same file."""

import argparse
import gzip
import shutil
import tempfile
from pathlib import Path

import make_clicks
import numpy as np
from measuring import HERE, Command, compare, recordmill, shards_of

RECORD_BYTES = 607
TENFOLD = ["tenfold", "tenfold_one_shard", "tenfold_gzip"]
VARIANTS = ["polars", "tft", "pandas", "floor", *TENFOLD]


def commands(rows: int, wanted: list[str], folder: Path) -> dict[str, Command]:
    source, large = str(folder / "clicks.csv"), str(folder / "tenfold.csv")
    make_clicks.main(rows, source)
    if set(TENFOLD) & set(wanted):
        make_clicks.main(10 * rows, large)
    if "tenfold_gzip" in wanted:
        with open(large, "rb") as plain, gzip.open(f"{large}.gz", "wb", 1) as packed:
            shutil.copyfileobj(plain, packed)
    job = ["--config", HERE / "clicks.yaml", "--input"]
    known = {
        "recordmill": recordmill(*job, source),
        "polars": [HERE / "peer_polars.py", source],
        "tft": [HERE / "peer_tft.py", source],
        "pandas": [HERE / "peer_pandas.py", source],
        "floor": [HERE / "floor.py", source, RECORD_BYTES],
        "tenfold": recordmill(*job, large),
        "tenfold_one_shard": recordmill(*job, large, "--set", "output.num_shards=1"),
        "tenfold_gzip": recordmill(*job, f"{large}.gz"),
    }
    return {name: known[name] for name in ["recordmill", *wanted]}


def digest(output: Path) -> tuple[int, int, float, float]:
    """Returns the records, the clicks, the spread of a z-score, and the top category's share."""
    import tensorflow as tf

    kinds = {"label": tf.int64, "I2": tf.float32, "C2": tf.int64}
    spec = {name: tf.io.FixedLenFeature([], kind) for name, kind in kinds.items()}
    batches = tf.data.TFRecordDataset(shards_of(output)).batch(50_000)
    parsed = [tf.io.parse_example(batch, spec) for batch in batches]
    label, count, category = (np.concatenate([one[name] for one in parsed]) for name in spec)
    top = np.unique(category, return_counts=True)[1].max()
    return len(label), int(label.sum()), float(count.std()), top / len(label)


def check_agreement(folder: Path, peers: list[str], rows: int) -> None:
    """Each program draws its own split, so what it fits agrees only within sampling error."""
    ours, faults = digest(folder / "recordmill"), []
    if ours[0] != rows:
        raise SystemExit(f"Recordmill wrote {ours[0]:,} records for {rows:,} rows.")
    for peer in peers:
        theirs = digest(folder / peer)
        if theirs[:2] == ours[:2] and np.allclose(theirs[2:], ours[2:], rtol=0.15):
            print(f"{peer} agrees: {ours[0]:,} records, {ours[1]:,} clicks.")
        else:
            faults.append(f"{peer} wrote {theirs}, and Recordmill wrote {ours}.")
    if faults:
        raise SystemExit("\n".join(faults))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--against", nargs="*", choices=VARIANTS, default=VARIANTS[:4])
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compare(commands(flags.rows, flags.against, folder), folder, flags.repeats)
        if peers := [one for one in flags.against if one in ("polars", "tft", "pandas")]:
            check_agreement(folder, peers, flags.rows)


if __name__ == "__main__":
    main()
