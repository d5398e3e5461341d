"""Starts programs that serve on loopback."""

import contextlib
import shutil
import socket
import subprocess
import time

import pytest


def program(name):
    """Returns a program's path, or skips the test."""
    return shutil.which(name) or pytest.skip(f"{name} is not on the PATH")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(command, port, **options):
    """Runs a program for a block, which starts once the program listens."""
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            while not _listens(port):
                assert process.poll() is None, f"{command[0]} has ended"
                time.sleep(0.1)
            yield
        finally:
            process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
