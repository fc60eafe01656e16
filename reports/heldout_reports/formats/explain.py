"""What `explain` writes of a flow: its sentences, page, chart and trace."""

from collections.abc import Iterator, Mapping, Sequence

from heldout_prereg.wording import count, listing
from heldout_reports.charts.flow_trace import trace_chart
from heldout_reports.formats.markdown import escape
from heldout_reports.formats.templating import fill
from heldout_reports.numbers import apart, number
from heldout_reports.text import Cell, csv_lines
from heldout_validation.explain import Cuts, FlowFigures

_COLUMNS = ("time_us", "window_before", "window", "delay_us", "marked", "nack", "new_bytes")


def trace_files(
    stem: str, title: str, lead: Sequence[str], flows: Mapping[str, FlowFigures]
) -> dict[str, str]:
    """The page, the chart and the trace, by file name. `flows` holds the slowest flow of each arm."""
    arms = [(arm, flow_sentences(flow)) for arm, flow in flows.items()]
    page = fill("explain.md.j2", {"stem": stem, "title": title, "lead": lead, "arms": arms}, escape)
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


def flow_sentences(flow: FlowFigures) -> list[str]:
    return [_outcome(flow), *_signals(flow), _cuts(flow.cuts, flow.round_trip_us), _thresholds(flow)]


def _outcome(flow: FlowFigures) -> str:
    trace = flow.trace
    took = "did not finish" if trace.fct_us is None else f"took {number(trace.fct_us)} µs"
    hosts = f"from host {trace.source} to host {trace.destination}"
    return f"The slowest flow, of {number(trace.size / 1e3)} KB {hosts}, {took}."


def _signals(flow: FlowFigures) -> Iterator[str]:
    trimmed = count(flow.nacks, "NACK") if flow.nacks else "no NACK"
    if at_last_hop := int(flow.trace.last_hop.sum()):
        trimmed += f", {at_last_hop:,} from the port to its receiver"
    if flow.marked_share is None:
        yield f"None of its packets was acknowledged, and it got {trimmed}."
    else:
        yield f"{_share(flow.marked_share)} of its packets were marked, and it got {trimmed}."
    if flow.below_target_share is not None:
        target, share = number(flow.trace.target_delay_us, 3), _share(flow.below_target_share)
        yield (
            f"Its delay was below the target of {target} µs for {share} of the time. Target here means "
            "`target_delay_us`, from which a controller such as Swift works out another."
        )


def _cuts(cuts: Cuts, round_trip_us: float) -> str:
    span = f"{count(cuts.round_trips, 'round trip')} of {number(round_trip_us, 3)} µs"
    if not cuts.count:
        return f"Its window was never cut in {span}."
    causes = {
        "an ACK with a delay below target": cuts.below_target,
        "an ACK with a delay at or above target": cuts.above_target,
        "a NACK": cuts.on_nack,
        "a timeout": cuts.on_timeout,
    }
    found = listing(f"{times:,} on {cause}" for cause, times in causes.items() if times)
    return (
        f"Its window got {count(cuts.count, 'cut')} in {span}, {number(cuts.count / cuts.round_trips, 2)} "
        f"per round trip: {found}. In the {count(cuts.round_trips_cut, 'round trip')} with cuts, these took "
        f"{_share(cuts.mean_share)} of the window on average, and {_share(cuts.largest_share)} at most."
    )


def _thresholds(flow: FlowFigures) -> str:
    trace = flow.trace
    low, target = apart(trace.ecn_low / 1e3, flow.target_queue / 1e3)
    certain = (
        f" and is certain above {number(trace.ecn_high / 1e3)} KB" if trace.ecn_high > trace.ecn_low else ""
    )
    early = trace.ecn_low < flow.target_queue
    return (
        f"Marking begins at {low} KB of queue ({number(flow.marking_delay_us, 3)} µs){certain}; the target "
        f"is {target} KB, so marks {'begin' if early else 'do not begin'} before the target is reached."
    )


def _share(share: float) -> str:
    """Whole percent, but `0%` and `100%` only for none and all."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"
