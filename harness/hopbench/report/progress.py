"""Showing that work is going on, on standard error."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.live import Live
from rich.text import Text

from hopbench.report.terminal import printable, say

# With no terminal, a passing status is printed this often.
_PASSING_SECONDS = 5.0


@contextmanager
def progress(out: Console, status_line: bool = True) -> Iterator[Callable[[str], None]]:
    """Print the library's notices, and give a function that sets a status line on a terminal.

    The line is redrawn only when it changes: a spinner's thread would take CPU from what is being timed.
    """

    live = Live(console=out, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False)
    is_live, last_said = status_line and out.is_terminal, time.monotonic()

    def status(text: str) -> None:
        if is_live:
            live.update(Text(printable(text), "dim", no_wrap=True, overflow="ellipsis"), refresh=True)

    class Notices(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            nonlocal last_said
            is_passing = getattr(record, "passing", False)
            if is_passing and is_live:
                status(record.getMessage())
            elif not is_passing or time.monotonic() > last_said + _PASSING_SECONDS:
                say(out, record.getMessage(), "dim")
                last_said = time.monotonic()

    handler, loggers = Notices(), [logging.getLogger(name) for name in ("hopbench", "hopkernels")]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
    try:
        with live if is_live else nullcontext():
            yield status
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
