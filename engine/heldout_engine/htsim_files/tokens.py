"""What the readers of htsim's two file formats share: numbered lines of words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from heldout_engine.base.errors import EngineError
from heldout_engine.base.units import MAX_FILE_BYTES

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?")


@dataclass(frozen=True, slots=True)
class Line:
    file: str
    position: int
    words: list[str]  # in lower case

    def error(self, cause: object) -> EngineError:
        return EngineError(f"{self.file}:{self.position}: {cause}")

    def number(self, name: str, word: str, low: float, high: float) -> float:
        if not _NUMBER.fullmatch(word):
            raise self.error(f"{name} must be a plain number, not {word!r}")
        if not low <= float(word) <= high:
            raise self.error(f"{name} must lie between {low:,} and {high:,}, not {word}")
        return float(word)

    def whole(self, name: str, word: str, low: int, high: int) -> int:
        value = self.number(name, word, low, high)
        if not value.is_integer():
            raise self.error(f"{name} must be a whole number, not {word}")
        return int(value)

    def value(self) -> str:
        """The value of a `Key value` line."""
        if len(self.words) != 2:
            raise self.error(f"{self.words[0]!r} takes exactly one value")
        return self.words[1]


def read_lines(path: Path, name: str) -> Iterator[Line]:
    """The lines that hold more than a comment. `name` is what messages call the file."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise EngineError(f"{name}: the file is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        # Only comments may hold more than ASCII, so a stray byte there does no harm.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise EngineError(f"{name}: cannot read the file: {error.strerror}") from error
    if "\0" in text:
        raise EngineError(f"{name}:1: this is not UTF-8 text; save it as UTF-8")
    for position, line in enumerate(text.split("\n"), start=1):
        if words := line.partition("#")[0].lower().split():
            yield Line(name, position, words)
