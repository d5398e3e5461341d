"""Google Cloud Storage."""

import errno
import gzip
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from pipeline.runtime.storage.base import FileState
from pipeline.runtime.storage.objects import RangedStore


class Gcs(RangedStore):
    """Objects under `gs://`. The client is Beam's `GcsIO`."""

    def connect(self, options: Any) -> Any:
        from apache_beam.io.gcp.gcsio import GcsIO

        return GcsIO(pipeline_options=options)

    def status_of(self, error: Exception) -> int | None:
        from google.api_core.exceptions import GoogleAPICallError
        from google.cloud.storage.exceptions import InvalidResponse

        if isinstance(error, InvalidResponse):  # An upload raises these.
            return error.response.status_code
        if isinstance(error, GoogleAPICallError):
            return error.code or 500
        return super().status_of(error)

    def stat(self, path: str) -> FileState | None:
        bucket, name = self._located(path)
        with self.os_errors(path):
            blob = bucket.get_blob(name) if name else None
        return _file(blob) if blob else None

    def with_prefix(self, prefix: str) -> Iterator[FileState]:
        bucket, name = self._located(prefix)
        return map(_file, bucket.list_blobs(prefix=name))

    def fetch(self, path: str, start: int, stop: int) -> bytes:
        bucket, name = self._located(path)
        blob = bucket.blob(name)
        return blob.download_as_bytes(start=start, end=stop - 1, raw_download=True, checksum=None)

    def read(self, path: str, offset: int, size: int) -> bytes:
        """Returns stored bytes, but decompresses a whole object whose `Content-Encoding` is gzip.

        A config, for instance, is read whole.
        """
        data = super().read(path, offset, size)
        file = self.stat(path) if (offset, size) == (0, -1) and data[:2] == b"\x1f\x8b" else None
        return gzip.decompress(data) if file and file.content_encoding == "gzip" else data

    def upload(self, path: str) -> BinaryIO:
        return self.client.open(path, "wb")

    def copy(self, source: str, target: str) -> bool:
        with self.os_errors(source):
            self.client.copy(source, target)
        return True

    def delete(self, paths: Sequence[str]) -> None:
        """Deletes a hundred files per request. `FileSystems.delete` would take names for globs."""
        with self.os_errors(paths[0]):
            outcomes = self.client.delete_batch(list(paths))
        for path, status in outcomes:
            if status:
                raise OSError(errno.EIO, f"Deleting failed with the status {status}", path)

    def keeps_deleted_files(self, path: str) -> bool:
        """Whether soft delete is on. False if the credentials may not read the bucket settings."""
        return self.client.is_soft_delete_enabled(f"{path}/scratch")

    def _located(self, path: str) -> tuple[Any, str]:
        bucket, _, name = path.removeprefix("gs://").partition("/")
        return self.client.client.bucket(bucket), name


def _file(blob: Any) -> FileState:
    """Returns an object's state. A new storage class changes the time, but not the generation."""
    return FileState(
        f"gs://{blob.bucket.name}/{blob.name}",
        blob.size,
        blob.updated.timestamp(),
        version=str(blob.generation),
        etag=blob.md5_hash or "",
        content_encoding=blob.content_encoding,
    )
