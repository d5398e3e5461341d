"""Amazon S3, and the stores that speak its protocol."""

import contextlib
import errno
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from apache_beam.utils import retry

from pipeline.runtime import beam_internals
from pipeline.runtime.storage.base import FileState
from pipeline.runtime.storage.objects import RangedStore

_MAX_REQUEST_BYTES, _MAX_HELD_BYTES = 5 * 10**9, 2**25


def _is_cut_short(error: Exception) -> bool:
    """Whether a reply broke off while being read. boto3 retries only requests that fail."""
    from botocore.exceptions import IncompleteReadError, ReadTimeoutError, ResponseStreamingError

    return isinstance(error, IncompleteReadError | ReadTimeoutError | ResponseStreamingError)


class S3(RangedStore):
    """Objects under `s3://`. The client is Beam's `S3IO`, which wraps a boto3 client."""

    def connect(self, options: Any) -> Any:
        from apache_beam.io.aws.s3io import S3IO

        return S3IO(options=options or {})

    def status_of(self, error: Exception) -> int | None:
        from apache_beam.io.aws.clients.s3.messages import S3ClientError
        from botocore.exceptions import BotoCoreError, ClientError

        if isinstance(error, ClientError):
            return error.response["ResponseMetadata"]["HTTPStatusCode"]
        if isinstance(error, S3ClientError):
            return error.code or 500
        return 500 if isinstance(error, BotoCoreError) else None

    def stat(self, path: str) -> FileState | None:
        bucket, key = _located(path)
        try:
            with self.os_errors(path):
                head = self._boto.head_object(Bucket=bucket, Key=key) if key else None
        except FileNotFoundError:
            return None
        return _file(path, head["ContentLength"], head) if head else None

    def with_prefix(self, prefix: str) -> Iterator[FileState]:
        bucket, key = _located(prefix)
        for page in self._boto.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key):
            for entry in page.get("Contents", ()):
                yield _file(f"s3://{bucket}/{entry['Key']}", entry["Size"], entry)

    @retry.with_exponential_backoff(
        num_retries=4, initial_delay_secs=0.2, retry_filter=_is_cut_short
    )
    def fetch(self, path: str, start: int, stop: int) -> bytes:
        bucket, key = _located(path)
        response = self._boto.get_object(Bucket=bucket, Key=key, Range=f"bytes={start}-{stop - 1}")
        return response["Body"].read()

    @contextlib.contextmanager
    def create(self, path: str) -> Iterator[Any]:
        """Sends a file in one request. A killed multipart upload would stay, and be billed."""
        from boto3.s3.transfer import TransferConfig

        config = TransferConfig(multipart_threshold=_MAX_REQUEST_BYTES, use_threads=False)
        with tempfile.SpooledTemporaryFile(_MAX_HELD_BYTES) as file:
            yield file
            file.seek(0)
            with self.os_errors(path):
                self._boto.upload_fileobj(file, *_located(path), Config=config)

    def move(self, targets: Mapping[str, str]) -> None:
        for source, _, error in self.client.rename_files(list(targets.items())):
            if error:
                raise OSError(errno.EIO, f"Moving failed: {error}", source)

    def delete(self, paths: Sequence[str]) -> None:
        for path, error in self.client.delete_files(list(paths)):
            if error:
                raise OSError(errno.EIO, f"Deleting failed: {error}", path)

    @property
    def _boto(self) -> Any:
        return beam_internals.boto_client_of(self.client)


def _located(path: str) -> tuple[str, str]:
    bucket, _, key = path.removeprefix("s3://").partition("/")
    return bucket, key


def _file(path: str, size: int, entry: Mapping[str, Any]) -> FileState:
    """Returns an object's state, with its time in whole seconds.

    A listing may give milliseconds where a single object's header gives none.
    """
    seconds = float(int(entry["LastModified"].timestamp()))
    etag = entry["ETag"]
    return FileState(path, size, seconds, etag, etag, entry.get("ContentEncoding"))
