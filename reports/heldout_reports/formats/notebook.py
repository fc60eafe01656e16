"""What the terminal shows, as HTML for a notebook."""

from markupsafe import Markup
from rich.console import Group, RenderableType
from rich.table import Table

from heldout_prereg.display import sentence_html, without_math


def notebook_html(shown: RenderableType) -> str:
    """Of a verdict, pilot or status table."""
    return without_math(_html(shown))


def _html(part: RenderableType) -> Markup:
    if isinstance(part, Group):
        return Markup("\n").join(map(_html, part.renderables))
    if not isinstance(part, Table):
        return Markup(f"<p>{sentence_html(str(part))}</p>") if str(part) else Markup()
    cell = Markup('<{0} style="text-align:{1};white-space:pre-line">{2}</{0}>')
    columns = [
        [
            cell.format("td" if row else "th", column.justify, str(text))
            for row, text in enumerate([column.header, *column.cells])
        ]
        for column in part.columns
    ]
    head, *rows = (Markup("<tr>{}</tr>").format(Markup().join(row)) for row in zip(*columns, strict=True))
    return Markup("<table><thead>{}</thead><tbody>{}</tbody></table>").format(head, Markup().join(rows))
