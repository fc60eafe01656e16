"""Parts of the charts that have a fixed width, and so take `x` in pixels."""

from collections.abc import Iterator

from markupsafe import Markup

from heldout_reports.charts.svg import Axis, element


def small_text(content: str, x: float, y: float, anchor: str = "middle", style: str = "soft small") -> Markup:
    return element("text", content, x=x, y=y, class_=style, text_anchor=anchor)


def caption(title: str, note: str, x: float, y: float, style: str = "bold") -> Markup:
    spans = element("tspan", title, class_=style), element("tspan", note, class_="soft small", dx=8)
    return element("text", *spans, x=x, y=y)


def grid(values: Axis, run: Axis, at_most: int = 6, *, labelled: bool = True) -> Iterator[Markup]:
    for tick, text in values.ticks(at_most):
        y = values.position(tick)
        yield element("line", x1=run.start, x2=run.end, y1=y, y2=y, class_="grid" if tick else "rule")
        if labelled:
            yield small_text(text, run.start - 6, y + 4, "end")


def ruler(run: Axis, bottom: float, at_most: int = 6, title: str = "") -> Iterator[Markup]:
    for tick, text in run.ticks(at_most):
        x = run.position(tick)
        yield element("line", x1=x, x2=x, y1=bottom, y2=bottom + 4, class_="rule")
        yield small_text(text, x, bottom + 17)
    if title:
        yield small_text(title, (run.start + run.end) / 2, bottom + 35)
