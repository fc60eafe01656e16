"""Progress on standard error: a bar in a terminal, and an occasional line anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from heldout.cli.output import complain, heard

if TYPE_CHECKING:
    from heldout import Progress

_LINE_INTERVAL_S = 10.0


@contextmanager
def progress() -> Iterator[Callable[["Progress"], None]]:
    if sys.stderr and sys.stderr.isatty():
        with _bar() as update:
            yield update
    else:
        yield _lines()


def _describe(state: "Progress") -> str:
    text = f"{state.done:,} of {state.total:,} runs{' for the looks so far' if state.may_grow else ''}"
    if 0 < state.fraction < 1:
        left = timedelta(seconds=round(state.elapsed_s * (1 / state.fraction - 1)))
        text += f", {'at least' if state.may_grow else 'about'} {left} left"
    return text


def _lines() -> Callable[["Progress"], None]:
    due = time.monotonic()

    def update(state: "Progress") -> None:
        nonlocal due
        if (now := time.monotonic()) >= due or state.done == state.total:
            due = now + _LINE_INTERVAL_S
            with suppress(OSError):  # losing the reader of the progress is no reason to stop the runs
                complain(_describe(state))

    return update


@contextmanager
def _bar() -> Iterator[Callable[["Progress"], None]]:
    from rich import progress as widgets
    from rich.console import Console

    columns = widgets.SpinnerColumn(), widgets.BarColumn(), widgets.TimeElapsedColumn(), "{task.description}"
    with widgets.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=1.0, visible=False)

        def update(state: "Progress") -> None:
            heard.set()
            bar.update(task, completed=state.fraction, description=_describe(state), visible=True)

        yield update
