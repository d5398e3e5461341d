"""Errors whose message is all that a user needs to see."""

INTERRUPTED = "Interrupted. Nothing half-written was published."


def is_interrupt(error: BaseException) -> bool:
    """Whether an error is a KeyboardInterrupt, or wraps one.

    Beam's steps, and extension modules that are being imported, wrap it in their own error.
    """
    causes = error, error.__cause__, error.__context__
    return any(isinstance(cause, KeyboardInterrupt) for cause in causes)


class Error(Exception):
    """A failure that says where it is, what it is, and what to change."""

    exit_status = 1


class DataError(Error):
    """The data, the storage or the run failed."""


class ConfigError(Error):
    """The flags or the config are wrong."""

    exit_status = 2
