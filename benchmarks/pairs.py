"""The text benchmark: generated sentence pairs to word ids, and the wait for the first batch."""

import argparse
import tempfile
import time
from pathlib import Path

import make_pairs
from measuring import HERE, Command, compare, recordmill, shards_of

import pipeline


def digest(output: Path) -> tuple[int, float]:
    """Returns the records, and the mean number of English words."""
    import tensorflow as tf

    spec = {"en": tf.io.RaggedFeature(tf.int64)}
    batches = tf.data.TFRecordDataset(shards_of(output)).batch(50_000)
    lengths = tf.concat([tf.io.parse_example(one, spec)["en"].row_lengths() for one in batches], 0)
    return len(lengths), float(lengths.numpy().mean())


def paste(folder: Path) -> Path:
    path = folder / "pairs.tsv"
    with open(folder / "pairs.en") as en, open(folder / "pairs.de") as de, open(path, "w") as file:
        file.writelines(f"{left[:-1]}\t{right}" for left, right in zip(en, de, strict=True))
    return path


def job(folder: Path) -> Command:
    files = f"input.files={{en: {folder}/pairs.en, de: {folder}/pairs.de}}"
    return recordmill("--config", HERE / "pairs.yaml", "--set", files)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="leave out tf.Transform")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        make_pairs.main(flags.pairs, folder := Path(name))
        commands = {"recordmill": job(folder)}
        if not flags.alone:
            commands["tft"] = [HERE / "peer_tft_pairs.py", paste(folder)]
        compare(commands, folder, flags.repeats)
        start = time.perf_counter()
        next(iter(pipeline.Dataset(folder / "recordmill").load("train", tokens_per_batch=4096)))
        print(f"First bucketed batch, TensorFlow's import too: {time.perf_counter() - start:.1f} s")
        for program in commands:
            records, words = digest(folder / program)
            print(f"{program} wrote {records:,} records of {words:.2f} English words on average.")


if __name__ == "__main__":
    main()
