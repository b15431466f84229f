"""Showing that work is going on, on standard error."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from hopbench.report.terminal import printable, say


@contextmanager
def progress(out: Console, status_line: bool = True) -> Iterator[Callable[[str], None]]:
    """Print the library's notices, and give a function that sets a status line on a terminal.

    The line is redrawn only when it changes: a spinner's thread would take CPU from what is being timed.
    """

    class Notices(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(out, record.getMessage(), "dim")

    handler, loggers = Notices(), [logging.getLogger(name) for name in ("hopbench", "hopkernels")]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
    try:
        if not (status_line and out.is_terminal):
            yield lambda text: None
            return
        with Live(
            console=out, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        ) as live:
            yield lambda text: live.update(
                Text(printable(text), "dim", no_wrap=True, overflow="ellipsis"), refresh=True
            )
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
