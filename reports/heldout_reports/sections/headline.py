"""A round's verdict in a line or two."""

from collections import Counter
from collections.abc import Sequence

from heldout_prereg.display import plain_line
from heldout_prereg.notices import Notice, warning_texts
from heldout_prereg.wording import count, listing
from heldout_reports.model.inputs import JudgedAttempt
from heldout_reports.model.parts import Prose

_UNDECIDED = "neither shown nor refuted"


def verdict_of(entry: JudgedAttempt) -> str:
    """`PASS`, `FAIL (inconclusive)` where no claim that failed was refuted, or `Not run`."""
    if entry.verdicts is None:
        return "Not run"
    reasons = {h.reason for h in entry.verdicts.hypotheses if h.verdict == "FAIL"}
    only_inconclusive = entry.verdicts.verdict == "FAIL" and reasons == {"inconclusive"}
    return "FAIL (inconclusive)" if only_inconclusive else entry.verdicts.verdict


def headline(entry: JudgedAttempt, notices: Sequence[Notice] = ()) -> str:
    """`PASS`, `FAIL at attempt 3, with 2 warnings`, `Registered, not yet run`."""
    attempt = entry.registration.attempt
    at = f" at attempt {attempt}" if attempt > 1 else ""
    return counting(f"{verdict_of(entry)}{at}" if entry.verdicts else f"Registered{at}, not yet run", notices)


def counting(verdict: str, notices: Sequence[Notice]) -> str:
    warnings = len(warning_texts(notices))
    return f"{verdict}, with {count(warnings, 'warning')}" if warnings else verdict


def notice_line(notice: Notice) -> str:
    """For a format without markup."""
    return Prose(plain_line(notice))


def worded(notices: Sequence[Notice]) -> list[dict[str, str]]:
    """For the templates."""
    return [{"code": each.code, "level": each.level, "text": Prose(each.text)} for each in notices]


def tally(entry: JudgedAttempt, replications: Sequence[JudgedAttempt] = ()) -> str:
    """How many hypotheses passed, which did not, and how any replications went."""
    return " ".join(filter(None, [_hypotheses(entry), _replications(replications)]))


def _hypotheses(entry: JudgedAttempt) -> str:
    judged = entry.verdicts.hypotheses if entry.verdicts else ()
    states = {h.id: "inconclusive" if h.reason == "inconclusive" else h.verdict for h in judged}

    def said(subjects: list[str], state: str) -> str:
        be = "is" if len(subjects) == 1 else "are"
        verbs = {"PASS": "passed", "FAIL": "failed", "INCOMPLETE": f"{be} incomplete"}
        return f"{listing(subjects)} {verbs.get(state, f'{be} inconclusive: {_UNDECIDED}')}."

    if len(judged) == 1:
        return said(["The one hypothesis"], states[judged[0].id])
    parts = [f"{list(states.values()).count('PASS'):,} of {len(judged):,} hypotheses passed."]
    for state in ("FAIL", "inconclusive", "INCOMPLETE"):
        if ids := [id for id in states if states[id] == state]:
            parts.append(said(ids, state))
    return " ".join(parts)


def _replications(replications: Sequence[JudgedAttempt]) -> str:
    seen = Counter[str](verdict_of(each) if each.verdicts else "INCOMPLETE" for each in replications)
    outcomes = {
        "FAIL": "failed",
        "FAIL (inconclusive)": "inconclusive",
        "PASS": "passed",
        "INCOMPLETE": "unfinished",
    }
    parts = [f"{seen[verdict]:,} {word}" for verdict, word in outcomes.items() if seen[verdict]]
    return f"{count(len(replications), 'replication')} on other seeds: {listing(parts)}." if parts else ""
