"""The formats to which an output's records can be copied, for jobs without TensorFlow."""

from pipeline.dataset.export import array_record, hdf5, parquet
from pipeline.dataset.export.base import Export

EXPORTS: dict[str, type[Export]] = {
    "parquet": parquet.ParquetExport,
    "array_record": array_record.ArrayRecordExport,
    "hdf5": hdf5.Hdf5Export,
}
