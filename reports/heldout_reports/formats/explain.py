"""The files of `explain`: its page, chart and trace."""

import csv
import io
from collections.abc import Mapping, Sequence

from heldout_reports.charts.flow_trace import trace_chart
from heldout_reports.formats.markdown import escape
from heldout_reports.formats.templating import fill
from heldout_reports.sections.explain import flow_sentences
from heldout_reports.text import spreadsheet_text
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
    return {f"{stem}.md": page, f"{stem}.svg": trace_chart(flows), f"{stem}.csv": _csv(flows)}


def _csv(flows: Mapping[str, FlowFigures]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["arm", "source", "destination", *_COLUMNS])
    for arm, flow in flows.items():
        trace = flow.trace
        lead = [spreadsheet_text(arm), trace.source, trace.destination]
        # Multiplying by one turns true and false into 1 and 0.
        columns = [(1 * getattr(trace, name)).tolist() for name in _COLUMNS]
        writer.writerows([*lead, *row] for row in zip(*columns, strict=True))
    return out.getvalue()
