"""Progress messages on standard error."""

import logging
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from hopbench.report.terminal import printable, say
from hopsampler.errors import HopbenchWarning

# Without a terminal, transient messages (log records marked `passing`) are printed at most this often.
_TRANSIENT_SECONDS = 5.0


@contextmanager
def progress(out: Console, status_line: bool = True) -> Iterator[Callable[[str], None]]:
    """Print the library's log messages and warnings, and yield a function that sets a status line on a terminal.

    The line is redrawn only when it changes: a spinner's thread would take CPU from what is being timed.
    """

    live = Live(console=out, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False)
    is_live = status_line and out.is_terminal
    last_printed = time.monotonic()

    def status(text: str) -> None:
        if is_live:
            live.update(Text(printable(text), "dim", no_wrap=True, overflow="ellipsis"), refresh=True)

    class Notices(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            nonlocal last_printed
            is_transient = getattr(record, "passing", False)
            if is_transient and is_live:
                status(record.getMessage())
            elif not is_transient or time.monotonic() > last_printed + _TRANSIENT_SECONDS:
                say(out, record.getMessage(), "dim")
                last_printed = time.monotonic()

    def show_warning(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if issubclass(category, HopbenchWarning):
            say(out, f"warning: {message}", "yellow")
        else:
            show_other_warning(message, category, *where, **more)

    show_other_warning, warnings.showwarning = warnings.showwarning, show_warning
    handler = Notices()
    loggers = [logging.getLogger(name) for name in ("hopbench", "hopkernels")]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
    try:
        with live if is_live else nullcontext():
            yield status
    finally:
        warnings.showwarning = show_other_warning
        for logger in loggers:
            logger.removeHandler(handler)
