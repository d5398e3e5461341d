"""Beam alone, to guard its upgrades."""

from apache_beam.runners.portability.fn_api_runner import worker_handlers
from apache_beam.runners.worker.data_plane import ClosableOutputStream

from pipeline.runtime import beam_internals


def test_a_flush_from_another_thread_still_loses_what_is_written_meanwhile():
    """If this fails, Beam has mended the fault, and pipeline/runtime/beam_internals.py can go."""
    sent = []

    def blocked_while_the_writer_goes_on(data):
        sent.append(data)
        stream.write(b"second")

    stream = ClosableOutputStream.create(sent.append, blocked_while_the_writer_goes_on, 10**6)
    stream.write(b"first")
    stream.flush()  # This is all that the timer's thread does.
    stream.close()
    assert b"".join(sent) == b"first"


def test_the_workaround_leaves_the_runners_streams_without_a_timer(monkeypatch):
    def has_timer():
        stream = ClosableOutputStream.create(None, None, worker_handlers.DATA_BUFFER_TIME_LIMIT_MS)
        stream.close()
        return hasattr(stream, "_periodic_flusher")

    monkeypatch.setattr(worker_handlers, "DATA_BUFFER_TIME_LIMIT_MS", 1000)
    assert has_timer()
    beam_internals.turn_off_flush_timer()
    assert not has_timer()
