"""The one workaround for a fault of Beam's local runner that loses and repeats elements.

With gRPC workers (`multi_threading` or `multi_processing`), Beam 2.77 and 2.78 flush the runner's
output buffer from a timer thread. `flush` reads the buffer, hands it to a queue that may block, and
only then clears it, while writers take no lock. What they add in between is lost.

Without the timer a buffer is still flushed when it is full or closed, which is all that a batch job
needs. Workers on Flink and Dataflow have no timer unless an experiment asks for one.
`tests/runtime/test_flush_timer.py` fails once Beam has mended this.
"""

from apache_beam.runners.portability.fn_api_runner import worker_handlers


def turn_off() -> None:
    """Takes effect for every pipeline that this process runs from now on."""
    worker_handlers.DATA_BUFFER_TIME_LIMIT_MS = 0
