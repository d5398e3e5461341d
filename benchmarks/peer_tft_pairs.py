"""The text job on plain tf.Transform and tfx-bsl, with the settings of peer_tft.py.

Importing that also turns off the flush timer, with which Beam's local runner loses rows.

Beam cannot read two files in step, so it is given the pairs in one file. It does not shuffle.

Usage: peer_tft_pairs.py PAIRS.tsv OUTPUT_DIR
"""

import sys
import tempfile
import zlib

import apache_beam as beam
import tensorflow as tf
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam
from apache_beam.options.pipeline_options import PipelineOptions
from peer_tft import BATCH_ROWS, FLAGS, SPLITS
from tfx_bsl.public import tfxio

LANGUAGES = ["en", "de"]


def preprocessing_fn(inputs):
    return {
        name: tft.compute_and_apply_vocabulary(
            tf.compat.v1.strings.split(inputs[name]),
            top_k=50_000,
            num_oov_buckets=1,
            vocab_filename=name,
        )
        for name in LANGUAGES
    }


def split_index(line: bytes, _count: int) -> int:
    """As in peer_tft.py, which the worker processes cannot import."""
    return max(0, zlib.crc32(line) % 10 - 7)


def main(source: str, output: str) -> None:
    spec = {name: tf.io.FixedLenFeature([], tf.string) for name in LANGUAGES}
    csv = tfxio.BeamRecordCsvTFXIO(
        physical_format="text",
        column_names=LANGUAGES,
        delimiter="\t",
        schema=tft.DatasetMetadata.from_feature_spec(spec).schema,
    )
    with (
        tempfile.TemporaryDirectory() as scratch,
        beam.Pipeline(options=PipelineOptions(FLAGS)) as pipeline,
        tft_beam.Context(temp_dir=scratch, desired_batch_size=BATCH_ROWS),
    ):
        lines = pipeline | beam.io.ReadFromText(source, coder=beam.coders.BytesCoder())
        datasets = {
            name: (part | f"Decode {name}" >> csv.BeamSource(BATCH_ROWS), csv.TensorAdapterConfig())
            for name, part in zip(
                SPLITS, lines | beam.Partition(split_index, len(SPLITS)), strict=True
            )
        }
        transform_fn = datasets["train"] | tft_beam.AnalyzeDataset(preprocessing_fn)
        _ = transform_fn | tft_beam.WriteTransformFn(output)
        for name, dataset in datasets.items():
            _ = (
                (dataset, transform_fn)
                | f"Transform {name}" >> tft_beam.TransformDataset(output_record_batches=True)
                | f"Encode {name}" >> tft_beam.EncodeTransformedDataset()
                | f"Write {name}" >> beam.io.WriteToTFRecord(f"{output}/{name}")
            )


if __name__ == "__main__":
    main(*sys.argv[1:3])
