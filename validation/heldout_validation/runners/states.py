"""How programs and exports say, beside a run's numbers, that it did not finish well.

One rule gives the promise: whatever does not plainly say finished is no clean result. The words for failure
only decide between an error and a doubt, and say which further keys are worth a warning.
"""

import re

# How R, pandas, SQL and people write an empty cell.
NOTHING = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "none", "null", "false"})
_NO = re.compile(r"no|0+(?:[.,]0+)?")
# The states of MLflow, Weights & Biases and Slurm. The first two keep the last metric of a run that died.
_NOT_FINISHED = re.compile(
    "fail|kill|crash|running|error|abort|cancel|interrupt|preempt|timeout|timedout|outofmemory|oom|nodefail"
    "|pending|queued|scheduled|unfinished|incomplete"
)
_FINISHED = re.compile(
    "(?:finished|completed?|done|succe(?:ss(?:ful)?|eded)|ok|pass(?:ed)?|0)(?:successfully)?"
)


def is_nothing(text: str) -> bool:
    """Empty, zero, false or no."""
    return text.casefold() in NOTHING or bool(_NO.fullmatch(text.casefold()))


def is_failed(state: str) -> bool:
    return bool(_NOT_FINISHED.match(_joined(state)))


def is_finished(state: str) -> bool:
    """The whole of it must say so: `completed with errors` does not."""
    return bool(_FINISHED.fullmatch(_joined(state)))


def names_a_state(name: str) -> bool:
    return _joined(name).endswith(("status", "state"))


def hints_at_failure(name: str, text: str) -> bool:
    """Whether a column or key seems to say that its run failed. It may as well be one more measurement."""
    key = _joined(name)
    if key in ("exitcode", "exitstatus", "returncode"):
        return not is_nothing(text) and not is_finished(text)
    if names_a_state(name):
        return any(map(is_failed, (text, *re.split(r"[\W_]", text))))
    if key.isalpha() and is_finished(key):
        return text.casefold() in ("false", "no", "0")
    if key in ("failed", "crashed"):
        return text.casefold() in ("true", "yes", "1")
    # A number under such a name is a count of errors, or the size of one.
    is_message = text[:1].isalpha() and not is_nothing(text) and not is_finished(text)
    return is_message and key in ("error", "errors", "errormessage", "errormsg", "exception", "traceback")


def _joined(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
