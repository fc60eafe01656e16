"""The files of `explain`: its page, chart and trace."""

from collections.abc import Iterator, Mapping, Sequence

from heldout_reports.charts.flow_trace import trace_chart
from heldout_reports.formats.markdown import escape
from heldout_reports.formats.templating import fill
from heldout_reports.sections.explain import flow_sentences
from heldout_reports.text import Cell, csv_lines
from heldout_validation.explain import FlowFigures

_COLUMNS = ("time_us", "window_before", "window", "delay_us", "marked", "nack", "new_bytes")


def trace_files(
    stem: str, title: str, lead: Sequence[str], flows: Mapping[str, FlowFigures]
) -> dict[str, str]:
    """The page, the chart and the trace, by file name. `flows` holds the slowest flow of each arm."""
    sentences = {arm: flow_sentences(flow) for arm, flow in flows.items()}
    page = fill(
        "explain.md.j2", {"stem": stem, "title": title, "lead": lead, "arms": list(sentences.items())}, escape
    )
    return {
        f"{stem}.md": page,
        f"{stem}.svg": trace_chart(flows),
        f"{stem}.csv": csv_lines(_lines(flows)),
    }


def _lines(flows: Mapping[str, FlowFigures]) -> Iterator[list[Cell]]:
    yield ["arm", "source", "destination", *_COLUMNS]
    for arm, flow in flows.items():
        # Multiplying by one turns true and false into 1 and 0.
        for row in zip(*((1 * getattr(flow.trace, name)).tolist() for name in _COLUMNS), strict=True):
            yield [arm, flow.trace.source, flow.trace.destination, *row]
