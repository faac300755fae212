"""What a run says on standard error: a live bar on a terminal, and plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from archspec.diagnostics import printable

_PLAIN_SECONDS = 30  # between two lines of progress, where there is no terminal


class Reporter:
    def __init__(self, quiet: bool = False) -> None:
        self.console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False)
        self._live = not quiet and sys.stderr.isatty()

    def say(self, *messages: str) -> None:
        for message in messages:
            self.console.out("\n".join(map(printable, message.split("\n"))))

    @contextmanager
    def task(self, title: str, total: int, after: int = 0) -> Iterator[Callable[..., None]]:
        """Yields `advance(images, remark="")`. The time left includes `after` later images."""
        columns = (TextColumn(title), BarColumn(20), TextColumn("{task.description}", markup=False))
        bar = Progress(*columns, console=self.console, transient=True, refresh_per_second=4)
        task = bar.add_task("", total=total)
        started = last_printed = time.monotonic()
        done = 0

        def advance(images: int, remark: str = "") -> None:
            nonlocal done, last_printed
            done = min(total, done + images)
            now = time.monotonic()
            if not done:
                return
            rate = done / max(now - started, 1e-9)
            left = timedelta(seconds=round((total + after - done) / rate))
            status = f"{done / total:4.0%}  {remark}{rate:,.1f} samples/s  {left} left"
            bar.update(task, completed=done, description=status)
            if not self._live and now - last_printed > _PLAIN_SECONDS:
                self.say(f"{title} {status}")
                last_printed = now

        if not self._live:
            yield advance
            return
        with bar:
            yield advance
