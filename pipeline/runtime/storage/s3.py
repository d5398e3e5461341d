"""Amazon S3, and the stores that speak its protocol."""

import errno
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO

from pipeline.runtime.storage.base import File
from pipeline.runtime.storage.objects import RangedStore


class S3(RangedStore):
    """Objects under `s3://`. The client is Beam's `S3IO`, which holds one of boto3."""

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

    def stat(self, path: str) -> File | None:
        bucket, key = _located(path)
        try:
            with self.os_errors(path):
                head = self._boto.head_object(Bucket=bucket, Key=key) if key else None
        except FileNotFoundError:
            return None
        return _file(path, head["ContentLength"], head) if head else None

    def with_prefix(self, prefix: str) -> Iterator[File]:
        bucket, key = _located(prefix)
        for page in self._boto.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key):
            for one in page.get("Contents", ()):
                yield _file(f"s3://{bucket}/{one['Key']}", one["Size"], one)

    def fetch(self, path: str, start: int, stop: int) -> bytes:
        bucket, key = _located(path)
        answer = self._boto.get_object(Bucket=bucket, Key=key, Range=f"bytes={start}-{stop - 1}")
        return answer["Body"].read()

    def upload(self, path: str) -> BinaryIO:
        return self.client.open(path, "wb")

    def finish(self, upload: Any) -> None:
        if not upload.tell():
            # S3 refuses an upload of no parts, and Beam sends none for an empty file.
            upload.raw._uploader._write_to_s3(b"")
        upload.close()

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
        return self.client.client.client


def _located(path: str) -> tuple[str, str]:
    bucket, _, key = path.removeprefix("s3://").partition("/")
    return bucket, key


def _file(path: str, size: int, entry: Mapping[str, Any]) -> File:
    """A listing may give milliseconds where a single object's header gives none."""
    seconds = float(int(entry["LastModified"].timestamp()))
    return File(path, size, seconds, entry["ETag"], entry.get("ContentEncoding"))
