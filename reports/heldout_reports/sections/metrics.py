"""What a metric is called, and what it is measured in."""

from heldout_prereg.spec.schema import Round
from heldout_validation.runners.traits import traits_of

_MEASURED_IN = {"wall_s": "s", "cpu_s": "s", "peak_mb": "MB"}


def label_of(round: Round, metric: str) -> str:
    """The author's label, or else the runner's, or else the metric's name."""
    declared, known = round.metric(metric), traits_of(round).metrics.get(metric)
    name = f"the rate of {metric}" if declared.is_binary else metric
    return declared.label or (known.label if known else name)


def unit_of(round: Round, metric: str) -> str:
    """Empty where the metric has no unit, or only its author knows it."""
    declared, known = round.metric(metric), traits_of(round).metrics.get(metric)
    return declared.unit or (known.unit if known else _MEASURED_IN.get(declared.measure or "", ""))


def full_name(round: Round, metric: str, *, unit: bool = False) -> str:
    """The label with the name that the record uses: `Mean latency (latency, in ms)`."""
    label, measured_in = label_of(round, metric), unit and unit_of(round, metric)
    is_plain = label.casefold() == metric.casefold() or label.endswith(f" of {metric}")
    extras = [*([] if is_plain else [metric]), *([f"in {measured_in}"] if measured_in else [])]
    return f"{label} ({', '.join(extras)})" if extras else label


def opening(round: Round, metric: str, text: str) -> str:
    """`text`, which begins with the metric's label, as a sentence's start. The author's stay as typed."""
    typed = label_of(round, metric) in (metric, round.metric(metric).label)
    return text if typed else text[0].upper() + text[1:]


def with_unit(figure: str, unit: str) -> str:
    return f"{figure} {unit}".rstrip()


def heading(title: str, unit: str) -> str:
    """A column's or an axis's title."""
    return f"{title}, {unit}" if unit else title
