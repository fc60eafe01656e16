"""Reads a pool, and tells its items apart by their content, their id or their group."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from heldout_prereg.canonical import sha256
from heldout_prereg.code.pins import MAX_PINNED_FILES, expand, stored
from heldout_prereg.errors import RESTORE_ADVICE, InputError, IntegrityError
from heldout_prereg.files import hash_file, located
from heldout_prereg.notices import Fact
from heldout_prereg.plan.rows import Row, read_rows
from heldout_prereg.spec.cases import Pool
from heldout_prereg.spec.checks import problems, suggestion
from heldout_prereg.spec.items import KEY_DIGITS, Item, listing_line
from heldout_prereg.spec.schema import Round
from heldout_prereg.spec.source import Source

MAX_ROWS = 2_000_000
MAX_SHAPES = 100

_POINT_ZERO = re.compile(r"\A(-?[0-9]+)\.0\Z")
_as_json = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode
_whole_decoder = json.JSONDecoder(parse_float=lambda text: int(x) if (x := float(text)).is_integer() else x)


_Entry = tuple[str, str, str, str]  # an item's `place`, `content` and `without_id`, and its value as JSON


@dataclass
class Contents:
    """All that a pool holds.

    Attributes:
        entries: Its items, by key.
        examples: The key of an item for each set of columns that rows have.
        repeats: How many rows or files were equal to an earlier one.
    """

    pool: Pool
    entries: dict[str, _Entry] = field(default_factory=dict)
    examples: dict[frozenset[str], str] = field(default_factory=dict)
    repeats: int = 0

    def item(self, key: str) -> Item:
        place, content, without_id, _ = self.entries[key]
        return Item(self.pool.path, key, content, place, without_id)

    def value(self, item: Item) -> Any:
        """What a run gets, or None if the pool no longer has the item as it was."""
        _, content, _, text = self.entries.get(item.key, ("", "", "", ""))
        return json.loads(text) if content == item.content else None

    @cached_property
    def listing(self) -> bytes:
        return "".join(listing_line(key, *self.entries[key][:3]) for key in sorted(self.entries)).encode()


def with_items(source: Source) -> Source:
    """The file with its pools read from the study as they are now, and held against its counts of seeds."""
    if not source.round.pools:
        return source
    listings, facts = {}, list(source.facts)
    for scenario, pool in source.round.pools.items():
        if not files_of(source.folder, pool):
            key = next(key for key, each in source.round.drawn[scenario].items() if each is pool)
            cause = (
                f"{pool.path} {'matches no file' if pool.is_glob else 'does not exist'} in the study folder"
            )
            raise source.error(("cases", scenario, *key.split(".")), cause)
        contents = read_pool(source.folder, pool)
        listings[scenario] = contents.listing
        if contents.repeats:
            facts.append(Fact("items-repeated", pool.path, {"repeats": contents.repeats}))
    round = source.round.with_listings(listings)
    for scenario, pool in round.pools.items():
        design, held_out = len(round.items_of(scenario).design), len(round.items_of(scenario).held_out)
        if not 0 < round.seed_count(scenario) <= held_out:
            cause = f"{pool.path} has {held_out:,} held-out items, beside {design:,} for design"
            advice = "no item is used twice, so write `all` or fewer" if held_out else "lower its `design`"
            raise source.error(round.path_of_count(scenario), f"{cause}; {advice}")
        if design < (seeds := len(round.seeds.design)):
            facts.append(Fact("design-items-few", scenario, {"items": design, "seeds": seeds}))
    for key_path, cause in problems(round):  # those that depend on what `all` stands for
        raise source.error(key_path, cause)
    return replace(source, round=round, facts=(*facts, *_shared_items(round)))


def read_pool(folder: Path, pool: Pool) -> Contents:
    if pool.is_glob:
        return _read_files(folder, pool)
    if not (folder / pool.path).is_file():
        raise InputError(f"the pool {folder / pool.path} is missing")
    return _read_rows(_Version(pool, hash_file(folder / pool.path), folder / pool.path))


def check_listing(pool: Pool, listing: bytes, copy: Path, pinned: str) -> None:
    """Hold a frozen listing against a file of rows, if `copy` has the hash that was `pinned` for it."""
    is_at_hand = copy.is_file() and hash_file(copy) == pinned
    if is_at_hand and _read_rows(_Version(pool, pinned, copy)).listing.splitlines() != listing.splitlines():
        raise IntegrityError(f"the record does not list the items that {pool.path} holds. {RESTORE_ADVICE}")


def files_of(folder: Path, pool: Pool) -> list[str]:
    """The files that hold the pool, by their paths from the study."""
    return [name for name in expand(folder, [pool.path]) if (folder / name).is_file()]


def _shared_items(round: Round) -> Iterator[Fact]:
    """An average over scenarios takes them to be independent."""
    for hypothesis in (each for each in round.hypotheses if each.across):
        sides = (round.items_of(name) for name in round.scenarios_of(hypothesis) if name in round.pools)
        uses = Counter(items.item(line).content for items in sides for line in items.held_out)
        if shared := sum(times > 1 for times in uses.values()):
            yield Fact("items-shared", hypothesis.id, {"items": shared})


def _read_files(folder: Path, pool: Pool) -> Contents:
    contents, names = Contents(pool), files_of(folder, pool)
    if len(names) > MAX_PINNED_FILES:
        raise InputError(f"{folder / pool.path}: the limit for a pool is {MAX_PINNED_FILES:,} files")
    for name in names:
        if not name.isprintable():
            raise InputError(f"{folder / pool.path}: the name {name!r} cannot be printed; rename the file")
        key = hash_file(folder / name)[:KEY_DIGITS]
        contents.entries.setdefault(key, (stored(name), key, "", _as_json(name)))
        contents.examples.setdefault(frozenset(), key)
    contents.repeats = len(names) - len(contents.entries)
    return contents


@dataclass(frozen=True)
class _Version:
    """A pool's file by its content, so that a command need not read the private copy's as well."""

    pool: Pool
    sha256: str
    path: Path = field(compare=False)


@lru_cache(maxsize=1)
def _read_rows(version: _Version) -> Contents:
    pool, path, contents = version.pool, version.path, Contents(version.pool)
    rows = contents.entries  # by key; with groups, these are joined at the end
    groups: dict[str, list[str]] = {}
    for line, row in read_rows(path, pool.path):
        if len(rows) + contents.repeats >= MAX_ROWS:
            raise located(path, line, f"the limit for a pool is {MAX_ROWS:,} rows")
        try:
            text = _as_json(row)
            content = _key("row", _with_whole_numbers(text))
        except ValueError:
            raise located(path, line, "this row holds NaN, an infinity or half a character") from None
        key = _key_by(pool.id, row, path, line) if pool.id else content
        if key in rows:
            if rows[key][1] != content:
                cause = f"line {rows[key][0]} has the same {pool.id}, but other content"
                raise located(path, line, f"{cause}; if such rows belong together, use `group_by`, not `id`")
            contents.repeats += 1
            continue
        rest = _as_json({name: row[name] for name in row if name != pool.id}) if pool.id else ""
        rows[key] = str(line), content, rest and _key("row", _with_whole_numbers(rest)), text
        if pool.group_by:
            group = _key_by(pool.group_by, row, path, line)
            groups.setdefault(group, []).append(key)
        if len(contents.examples) < MAX_SHAPES:
            contents.examples.setdefault(frozenset(row), group if pool.group_by else key)
    if not rows:
        raise located(path, 1, "the pool is empty")
    if groups:
        contents.entries = {group: _joined([rows[key] for key in keys]) for group, keys in groups.items()}
    return contents


def _joined(rows: list[_Entry]) -> _Entry:
    places, contents, _, texts = zip(*rows, strict=True)
    return places[0], _key("group", "".join(sorted(contents))), "", f"[{','.join(texts)}]"


def _key_by(column: str, row: Row, path: Path, line: int) -> str:
    """The value is taken as text, so that 7, 7.0, "7" and "7.0" are one id, whichever tool saved it."""
    if column not in row:
        raise located(path, line, f"this row has no column {column!r}; {suggestion(column, row)}")
    value = row[column]
    name = (
        _POINT_ZERO.sub(r"\1", value.strip())
        if isinstance(value, str)
        else _with_whole_numbers(_as_json(value))
    )
    if value is None or not name:
        raise located(path, line, f"this row's {column} is empty")
    return _key("column", f"{column}:{name}")


def _with_whole_numbers(text: str) -> str:
    """The JSON with 7.0 as 7, since tools disagree on how to save it."""
    return _as_json(_whole_decoder.decode(text)) if ".0" in text or "e+" in text else text


def _key(kind: str, text: str) -> str:
    return sha256(unicodedata.normalize("NFC", f"{kind}:{text}").encode())[:KEY_DIGITS]
