"""Results go to standard output, all else to standard error. Piped, both are plain text."""

import logging
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import RenderableType

    from heldout import Notice

# Users' text must not be able to move the cursor or retitle the terminal.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_UNWRAPPED_WIDTH = 10_000
SILENCE_S = 5.0

heard = threading.Event()  # set once the command has shown any sign of life


@contextmanager
def never_silent() -> Iterator[None]:
    """Any step may be slow: reading a large pool, checking many cases, judging a long record."""

    def remind() -> None:
        if not heard.wait(SILENCE_S):
            logging.getLogger("heldout").info("Still working...")

    heard.clear()
    threading.Thread(target=remind, daemon=True).start()
    try:
        yield
    finally:
        heard.set()


def say(text: str = "") -> None:
    heard.set()
    print(_visible(text))


def complain(text: str) -> None:
    heard.set()
    if sys.stderr:
        print(_visible(text), file=sys.stderr, flush=True)


class _Doings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # losing the reader is no reason to stop the work
            complain(record.getMessage())


# The API prints nothing, and logs a step that may take long, such as a build.
logging.getLogger("heldout").setLevel(logging.INFO)
logging.getLogger("heldout").addHandler(_Doings())


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        complain(f"warning: {warning}")


def tell(notices: Iterable["Notice"], about: str = "") -> None:
    for notice in notices:
        complain(f"{notice.level}: {about}{notice.text} [{notice.code}]")


def show(renderable: "RenderableType") -> None:
    """Rich only lays it out. Were Rich to write it, a broken pipe would exit with code 1."""
    from rich.console import Console

    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _UNWRAPPED_WIDTH
    with console.capture() as captured:
        console.print(renderable)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def show_fields(fields: Iterable[tuple[str, str]]) -> None:
    """Labelled lines, with the values in one column."""
    for label, value in fields:
        say(f"  {label:<10}  {value}")


def _visible(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
