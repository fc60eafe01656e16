"""What the beacon and the timestamps share: their settings, their libraries and their requests."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from heldout_prereg.errors import InputError
from heldout_prereg.files import read_text

# Whom to trust is for the person who verifies to say, so none of these is ever read from a record.
RELAY = "HELDOUT_BEACON_RELAY"
CHAIN = "HELDOUT_BEACON_CHAIN"
AUTHORITY = "HELDOUT_TIMESTAMP_URL"
ROOT = "HELDOUT_TIMESTAMP_ROOT"

TIMEOUT_S = 15
MAX_REPLY_BYTES = 100_000


class BadProof(ValueError):
    """A signature or timestamp does not show what it should. The message is a clause that says why."""


class NoAnswer(Exception):
    """A service could not be reached, or refused."""


def file_named_by(variable: str) -> str | None:
    name = os.environ.get(variable)
    return read_text(Path(name), f"file that {variable} names") if name else None


@contextmanager
def needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise InputError(
            'seeds from a beacon need the extra `public`: run `pip install ".[public]"` in a clone of heldout'
        ) from None


def request(url: str, body: bytes | None = None, content_type: str | None = None) -> bytes:
    """The reply to a GET, or with a `body` to a POST."""
    import http.client
    import urllib.request

    if not url.startswith(("http://", "https://")):
        raise NoAnswer("the address must begin with https:// or http://")
    headers = {"User-Agent": "heldout"} | ({"Content-Type": content_type} if content_type else {})
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, headers), timeout=TIMEOUT_S) as reply:
            content: bytes = reply.read(MAX_REPLY_BYTES + 1)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise NoAnswer(str(error)[:200]) from None
    if len(content) > MAX_REPLY_BYTES:
        raise NoAnswer(f"the reply is longer than {MAX_REPLY_BYTES:,} bytes")
    return content
