"""Holding back Ctrl-C and SIGTERM until the run has saved."""

import signal
import threading
import time
from types import FrameType
from typing import Self

_ECHO_SECONDS = 1  # `timeout` and job schedulers deliver one request more than once


class HeldSignals:
    """Notes a signal, and delivers it on exit. Pressing Ctrl-C again does not wait."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._at = 0.0

    def __enter__(self) -> Self:
        in_main = threading.current_thread() is threading.main_thread()  # no other gets signals
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        self._handlers = {number: signal.signal(number, self._note) for number in numbers}
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if self.received and not error_type:
            signal.raise_signal(self.received)

    def _note(self, number: int, _frame: FrameType | None) -> None:
        if self.received is None:
            self.received, self._at = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._at > _ECHO_SECONDS:
            raise KeyboardInterrupt
