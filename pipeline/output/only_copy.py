"""Keeps `--overwrite` from destroying rows whose input files are gone.

Users delete files once they are appended, so such an output may be the only copy of its rows.
"""

from collections.abc import Sequence

from pipeline.errors import DataError
from pipeline.output import input_files
from pipeline.output.input_files import InputFile
from pipeline.output.manifest import Manifest
from pipeline.runtime import storage
from pipeline.runtime.storage import contents
from pipeline.runtime.storage.base import FileState

_MAX_NAMED = 5


def refuse_overwrite(output: str, manifest: Manifest | None, listed: Sequence[FileState]) -> None:
    """Raises a DataError if an overwrite could destroy the only copy of appended rows.

    Each file that the output has read must be in the new input, `listed`, or still at its old path.
    """
    if not (manifest and (manifest.appends or manifest.built_by_append)):
        return
    seen = [file for file in input_files.of_output(output, manifest) if not file.is_side_table]
    if not seen:
        raise DataError(
            f"{output} may be the only copy of the rows that were appended to it, and its list of"
            " their files is missing or changed. Build into another `--output`."
        )
    kept = {tag for file in listed for tag in (file.checksum, file.etag) if tag}
    unlisted = [file for file in seen if kept.isdisjoint([file.checksum, file.etag])]
    present = storage.stat_all([file.path for file in unlisted])
    in_place = {file.identity for file in unlisted if _is_kept(file, present.get(file.path))}
    gone = [file for file in unlisted if file.identity not in in_place]
    if gone:  # An object store's listing does not show that a file has been compressed.
        kept = {file.checksum for file in contents.with_checksums(listed, seen, download=True)}
        gone = [file for file in gone if not file.checksum or file.checksum not in kept]
    if gone:
        named = ", ".join(file.path for file in gone[:_MAX_NAMED])
        more = f", and {len(gone) - _MAX_NAMED:,} more" if len(gone) > _MAX_NAMED else ""
        raise DataError(
            f"{output} may be the only copy of the rows that were appended to it, since these files"
            f" are gone or have been rewritten: {named}{more}. Nothing was"
            " changed. Restore them, or build into another `--output`."
        )


def _is_kept(earlier: InputFile, now: FileState | None) -> bool:
    """Whether a file still has its earlier rows: it is unchanged, or has only grown."""
    if not now:
        return False
    if earlier.has_content_of(now):
        return True
    return bool(earlier.checksum) and earlier.checksum == contents.checksum(
        now, earlier.content_size
    )
