"""Fetches a pretrained tokenizer's files."""

import posixpath

from pipeline.runtime import storage
from transforms.pretrained.tokenizer import FILES, MAIN_FILE, Tokenizer


def fetch(name: str, revision: str | None) -> Tokenizer:
    """Reads a tokenizer from a folder, or from the Hugging Face Hub by way of its cache.

    Raises a ValueError if there is no usable tokenizer.
    """
    is_folder = name.startswith("/") or "://" in name
    if is_folder and revision:
        raise ValueError(f"{name} is a folder, which has no `revision`")
    folder = name if is_folder else _downloaded(name, revision)
    paths = {file: storage.join(folder, file) for file in FILES}
    files = {file: storage.read(path) for file, path in paths.items() if storage.exists(path)}
    if MAIN_FILE not in files:
        raise ValueError(
            f"{name} has no {MAIN_FILE}. In `transformers`, `save_pretrained` writes one"
        )
    tokenizer = Tokenizer.of(files, None if is_folder else posixpath.basename(folder))
    try:
        _ = tokenizer.pad_id
    except Exception as error:  # The library raises no narrower class.
        raise ValueError(f"the files of {name} are not a tokenizer's: {error}") from None
    return tokenizer


def _downloaded(name: str, revision: str | None) -> str:
    """Returns a folder in the hub's cache, whose name is the commit."""
    import huggingface_hub
    from huggingface_hub.utils import disable_progress_bars

    try:
        with disable_progress_bars():
            return huggingface_hub.snapshot_download(
                name, revision=revision, allow_patterns=list(FILES)
            )
    except (OSError, ValueError) as error:
        reason = " ".join(str(error).split())[:300].rstrip(".")
        raise ValueError(
            f"{name} is not a folder, and cannot be fetched from the Hugging Face Hub: {reason}"
        ) from None
