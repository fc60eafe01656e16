"""A small SVG writer with the style that all charts share.

Charts are written directly rather than through a plotting library, so that their bytes depend on no library's
version, their text stays text, and one file serves light and dark pages.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from heldout_reports.numbers import exact
from heldout_reports.text import one_line

# A chart brings its own paper, so it stays legible where the viewer's theme and the page's disagree.
_LIGHT = {"paper": "#fff", "ink": "#1f2328", "soft": "#59636e", "track": "#f0f2f4", "zone": "#c9e7d2"}
_DARK = {"paper": "#0d1117", "ink": "#f0f6fc", "soft": "#a5adb8", "track": "#1b212a", "zone": "#1d4730"}
_LIGHT |= {"first": "#5b9bd9", "second": "#c2410c"}
_DARK |= {"first": "#3f7fc4", "second": "#ff9564"}
_COLOURS = """
.chart .paper{fill:%(paper)s}.chart text,.chart .ink{fill:%(ink)s}.chart .soft{fill:%(soft)s}
.chart .track{fill:%(track)s}.chart .zone{fill:%(zone)s}.chart .first{fill:%(first)s}
.chart .second{fill:%(second)s}.chart .hollow{fill:%(paper)s;stroke:%(second)s}
.chart .rule{stroke:%(soft)s}.chart .grid{stroke:%(track)s}.chart .stroke{stroke:%(ink)s}
.chart .first-line{stroke:%(first)s}.chart .second-line{stroke:%(second)s}"""
_STYLE = f"""
.chart text{{font:13px system-ui,-apple-system,"Segoe UI",Helvetica,Arial,sans-serif}}
.chart .bold{{font-weight:700}}.chart .small{{font-size:12px}}.chart .dashed{{stroke-dasharray:4 3}}
.chart .narrow{{display:none}}
@media (max-width:599px){{.chart .narrow{{display:inline}}.chart .wide{{display:none}}}}
.chart .hollow,.chart .stroke{{stroke-width:1.5}}
.chart .first-line,.chart .second-line{{fill:none;stroke-width:1.5;stroke-linejoin:round}}{_COLOURS % _LIGHT}
@media screen and (prefers-color-scheme:dark){{{_COLOURS % _DARK}}}
"""


def element(tag: str, *children: str, **attributes: str | float) -> Markup:
    """One element. Plain strings are escaped; `class_` gives `class`, `text_anchor` gives `text-anchor`."""
    written = Markup().join(
        Markup(' {}="{}"').format(
            name.rstrip("_").replace("_", "-"),
            one_line(value) if isinstance(value, str) else f"{round(value, 2):g}",
        )
        for name, value in attributes.items()
    )
    if not children:
        return Markup(f"<{tag}{written}/>")
    inside = Markup().join(child if isinstance(child, Markup) else one_line(child) for child in children)
    return Markup(f"<{tag}{written}>{inside}</{tag}>")


def document(width: int, height: float, description: str, parts: Iterable[Markup]) -> str:
    """A whole chart. `description` is what a screen reader says."""
    body = [
        element("style", Markup(_STYLE)),
        element("rect", class_="paper", width="100%", height="100%", rx=6),
        *parts,
    ]
    root = element(
        "svg",
        Markup("\n{}\n").format(Markup("\n").join(body)),
        xmlns="http://www.w3.org/2000/svg",
        class_="chart",
        width=width,
        height=height,
        role="img",
        aria_label=description,
    )
    return f"{root!s}\n"


def across(x: float) -> str:
    """A horizontal position in percent of the width, as the functions below take it."""
    return f"{round(x, 2):g}%"


def label(content: str, x: float, y: float, style: str = "ink", anchor: str = "start") -> Markup:
    return element("text", content, x=across(x), y=y, class_=style, text_anchor=anchor)


def box(start: float, end: float, top: float, height: float, style: str) -> Markup:
    return element("rect", x=across(start), y=top, width=across(end - start), height=height, class_=style)


def upright(x: float, top: float, bottom: float, style: str) -> Markup:
    return element("line", x1=across(x), x2=across(x), y1=top, y2=bottom, class_=style)


def level(y: float, start: float, end: float, style: str) -> Markup:
    return element("line", x1=across(start), x2=across(end), y1=y, y2=y, class_=style)


def shape(outline: str, x: float, y: float, style: str) -> Markup:
    # A path cannot be placed by percentage, but an inner <svg> can.
    return element("svg", element("path", d=outline, class_=style), x=across(x), y=y, overflow="visible")


@dataclass(frozen=True)
class Axis:
    """A scale from values in `low..high` to positions in `start..end`."""

    low: float
    high: float
    start: float
    end: float
    log: bool = False
    """`low` and `high` are then logarithms, and a value of 0 or less lies at the start."""

    @classmethod
    def spanning(cls, values: Sequence[float], start: float, end: float, *, log: bool = False) -> "Axis":
        """The scale that shows all of `values`, with a little to spare at each end."""
        ends = map(math.log10 if log else float, (min(values), max(values)))
        low, high = (max(-1e300, min(bound, 1e300)) for bound in ends)
        if high - low < max(1e-300, 1e-9 * abs(high)):
            room = max(1.0, 1e-3 * abs(high))
            low, high = low - room, high + room
        spare = (high - low) * 0.06
        return cls(low - spare, high + spare, start, end, log)

    def _along(self, value: float) -> float:
        return value if not self.log else math.log10(value) if value > 0 else -math.inf

    def holds(self, value: float) -> bool:
        return self.low < self._along(value) < self.high

    def position(self, value: float) -> float:
        share = (min(max(self._along(value), self.low), self.high) - self.low) / (self.high - self.low)
        return self.start + share * (self.end - self.start)

    def ticks(self, at_most: int = 6) -> list[tuple[float, str]]:
        """Round values on the scale, each with its label."""
        if self.log:
            return [(value, brief(value)) for value in self._log_ticks(at_most)]
        least_step = (self.high - self.low) / at_most
        power = 10.0 ** math.floor(math.log10(least_step))
        step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor > least_step)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(multiple * step, exact(multiple * step)) for multiple in multiples]

    def _log_ticks(self, at_most: int) -> list[float]:
        """Fewer to a decade as the scale grows."""
        decades = self.high - self.low
        if decades < 0.8:
            return [tick for tick, _ in Axis(10**self.low, 10**self.high, 0, 1).ticks(at_most)]
        powers = range(math.floor(self.low), math.ceil(min(self.high, 300)), math.ceil(decades / at_most))
        values = (
            factor * 10.0**power for power in powers for factor in ((1, 2, 5) if decades < 2.5 else (1,))
        )
        return list(filter(self.holds, values))


def brief(value: float) -> str:
    return exact(value) if abs(value) < 1e7 else f"{value:g}".replace("+0", "")
