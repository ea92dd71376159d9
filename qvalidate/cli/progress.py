"""Show the library's log messages as progress on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


class _Forward(logging.Handler):
    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self.show = show

    def emit(self, record: logging.LogRecord) -> None:
        self.show(record.getMessage())


@contextmanager
def show_progress() -> Iterator[None]:
    """Show each step beside a spinner on a terminal, and as a plain line in a log file."""
    logger = logging.getLogger("qvalidate")
    with ExitStack() as stack:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.text import Text

            console = Console(stderr=True)
            spinner = "line" if console.options.ascii_only else "dots"
            status = stack.enter_context(console.status("Starting", spinner=spinner))
            handler = _Forward(lambda message: status.update(Text(message)))
        else:
            handler = _Forward(lambda message: print(message, file=sys.stderr, flush=True))
        stack.callback(logger.setLevel, logger.level)
        stack.callback(logger.removeHandler, handler)
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        yield
