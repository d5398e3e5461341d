"""The hash of Recordmill's own source, and the check that a job's workers run the same code."""

import functools
from collections.abc import Callable


def _source_hasher() -> Callable[[], str]:
    """Returns a function that hashes the source.

    A nested function is pickled with its code, so it also runs on a worker that lacks Recordmill.
    """

    def source_hash() -> str:
        import hashlib
        import importlib.util
        import pathlib

        digest = hashlib.sha256()
        for package in "pipeline", "transforms":
            spec = importlib.util.find_spec(package)
            if not (spec and spec.origin):
                return "none"
            for path in sorted(pathlib.Path(spec.origin).parent.rglob("*.py")):
                digest.update(path.read_bytes())
        return digest.hexdigest()

    return source_hash


@functools.cache
def code_version() -> str:
    """Returns a hash of the source, which changes more often than the version's number."""
    return _source_hasher()()


def worker_check() -> Callable[[bytes], list[bytes]]:
    """Returns a step that passes an impulse on, or fails if its worker has other code."""
    launcher_version, source_hash = code_version(), _source_hasher()

    class ConfigError(Exception):
        """A stand-in, as the worker may lack `pipeline.errors`. The launcher goes by the name."""

    def check_code(impulse: bytes) -> list[bytes]:
        if (worker_version := source_hash()) != launcher_version:
            raise ConfigError(
                f"The launcher runs Recordmill's code {launcher_version[:12]}, and the workers have"
                f" {worker_version[:12]}. Build their image from the code that launches the job."
            )
        return [impulse]

    return check_code
