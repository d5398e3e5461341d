"""What a training job imports."""

import os


class Dataset:
    """A finished output."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
