"""The report as a fragment for a paper: a methods paragraph, tables, a forest plot and a macro per figure.

Everything is defined under a key. Read in the preamble, the file prints nothing; in the document, all of it.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from heldout_reports.charts.changes import Frame, Panel, Row, estimate_axis, tick_labels
from heldout_reports.charts.svg import Axis
from heldout_reports.formats.latex_text import TEXT_MACROS, contested, escape, keys
from heldout_reports.model.inputs import ReportInput
from heldout_reports.model.parts import Files, VerdictText
from heldout_reports.sections import figures, paper, trust
from heldout_reports.sections.doubts import notices_of
from heldout_reports.sections.findings import Finding, findings_of
from heldout_reports.sections.headline import headline
from heldout_reports.sections.results import caption, result_table
from heldout_reports.text import shorten

ROWS_PER_FLOAT = 32  # a float cannot break across pages
_FLOATS_PER_PAGE_BREAK = 12  # LaTeX holds only so many floats that wait for a place

# The plot is drawn with rules alone, so that it needs no package and takes the paper's fonts. It gets what
# the widest name and label leave; if that is too little, the names go on lines of their own. A paper may also
# read reports of earlier releases, so each macro must go on taking what those give it.
_MACROS = rf"""%
\long\gdef\heldoutset#1#2{{\expandafter\gdef\csname heldout@\detokenize{{#1}}\endcsname{{#2}}}}%
\gdef\heldout#1{{\ifcsname heldout@\detokenize{{#1}}\endcsname\csname heldout@\detokenize{{#1}}\endcsname
  \else\PackageError{{heldout}}{{There is no figure called \detokenize{{#1}}}}{{}}\fi}}%
{TEXT_MACROS}
\protected\gdef\heldoutcontested#1{{\PackageWarning{{heldout}}{{Several names give the key \detokenize{{#1}}.
  The top of the report says whose it is}}}}%
\gdef\heldoutfit#1{{\sbox0{{#1}}\ifdim\wd0>\linewidth\ifdefined\resizebox
  \resizebox{{\linewidth}}{{!}}{{\usebox0}}\else\makebox[\linewidth]{{\usebox0}}\fi\else\usebox0\fi}}%
\gdef\heldoutname{{.27\linewidth}}\gdef\heldoutplot{{.42\linewidth}}\gdef\heldoutlabel{{0pt}}%
\gdef\heldoutwiden#1#2{{\sbox0{{#2\kern8pt}}\ifdim\wd0>#1\relax\edef#1{{\the\wd0}}\fi}}%
\gdef\heldoutshare{{\edef\heldoutplot{{\the\dimexpr\linewidth-\heldoutname-\heldoutlabel\relax}}%
  \ifdim\heldoutplot<.35\linewidth\def\heldoutname{{8pt}}%
  \edef\heldoutplot{{\the\dimexpr\linewidth-8pt-\heldoutlabel\relax}}\fi}}%
\gdef\heldoutline#1#2#3{{\nointerlineskip\sbox0{{#1}}\ifdim\wd0>\heldoutname\relax
  \hbox{{\vrule width0pt height8pt depth2pt\box0}}\nointerlineskip\fi
  \hbox to\linewidth{{\vrule width0pt height8pt depth3.5pt
  \hbox to\heldoutname{{\box0\hss}}\hbox to\heldoutplot{{#2\hss}}\hfil#3}}}}%
\gdef\heldoutat#1#2{{\rlap{{\kern\dimexpr\heldoutplot*#1/1000\relax#2}}}}%
\gdef\heldoutbar#1#2#3#4{{\heldoutat{{#1}}{{\rule[#3pt]{{\dimexpr\heldoutplot*#2/1000\relax}}{{#4pt}}}}}}%
\gdef\heldoutmark#1#2{{\heldoutat{{#1}}{{\makebox[0pt]{{#2}}}}}}%
\gdef\heldoutshade#1#2{{\ifdefined\color{{\color[gray]{{.9}}\heldoutbar{{#1}}{{#2}}{{-3.5}}{{11.5}}}}\fi}}%
\gdef\heldoutzero#1{{\heldoutmark{{#1}}{{\rule[-3.5pt]{{.3pt}}{{11.5pt}}}}}}%
\gdef\heldoutmargin#1{{\heldoutmark{{#1}}{{\rule[-2pt]{{.5pt}}{{3pt}}\llap{{\rule[3.75pt]{{.5pt}}{{3pt}}}}}}}}%"""
_PLOT_WIDTH = 1000  # the macros above take positions in thousandths


def write(report: ReportInput, files: Files, template_dir: Path | None) -> str:
    round, findings = report.current.round, findings_of(report.current)
    key_of = keys([*(hypothesis.id for hypothesis in round.hypotheses), *round.scenarios])
    prefix = f"round{round.round}"
    # TeX would curl the quotes, which a shell then takes for letters.
    command = escape(trust.replicate_command(report.file_name)).replace("'", r"\textquotesingle{}")
    repeat = rf"A reader can repeat the round on other seeds with: \texttt{{{command}}}"
    printed = {
        "methods": _paragraph(*map(escape, paper.methods(report)), repeat),
        "limits": _paragraph(*map(escape, paper.limits(report))),
    }
    for finding in findings:
        key = f"{key_of[finding.judged.id]}/table"
        title = f"{finding.judged.id}: {finding.claim} Verdict: {finding.verdict}."
        printed[key] = _floats("table", _tables(finding), title, f"{prefix}/{key}")
    if findings:
        printed["forest"] = _floats("figure", _forests(figures.forest(findings)), _FOREST, f"{prefix}/forest")
    named = {
        "/".join([*(key_of[name] for name in names), last]): escape(text)
        for (*names, last), text in paper.named_figures(report)
    }
    shared = contested(key_of)
    for key in named:
        # The plain spelling of two names is only one's key, and a paper may well mean the other.
        if doubtful := shared.intersection(key.split("/")[:-1]):
            named[key] = rf"\heldoutcontested{{{min(doubtful)}}}{named[key]}"
    verdict = headline(report.current, notices_of(report))
    lines = [
        f"% Round {round.round}: {verdict}. Written by heldout; do not edit.",
        f"% Digest: {report.current.registration.digest}",
        r"% It needs \usepackage{booktabs}. With graphicx wide tables shrink; xcolor shades the plot.",
        r"% \input in the document, it prints the methods, the limits, the tables and the forest plot.",
        rf"% \input in the preamble, it prints nothing: use \heldout{{{prefix}/methods}}, or a key below.",
        *(f"% The key of {name!a} is {key}" for name, key in key_of.items() if key != name),
        _MACROS,
        *(rf"\heldoutset{{{prefix}/{key}}}{{{text}}}%" for key, text in (named | printed).items()),
        r"\expandafter\ifx\csname @nodocument\endcsname\relax",
    ]
    for place, key in enumerate(printed, start=1):
        end = r"\par" if place % _FLOATS_PER_PAGE_BREAK else r"\clearpage"
        lines.append(rf"\heldout{{{prefix}/{key}}}{end}")
    return "\n".join([*lines, r"\fi", ""])


_FOREST = (
    "Estimates (squares) and intervals (lines) of held-out runs. Dashes mark each claim's margin, and a "
    "solid line no change. Any interval that leaves the scale ends in an arrow."
)


def _paragraph(*sentences: str) -> str:
    return r"{\emergencystretch=2em " + "\n".join(sentences) + r"\par}"


def _floats(kind: str, bodies: Sequence[str], text: str, label: str) -> str:
    """Numbered floats. The first has the caption and the label, and any other continues it."""
    floats = []
    for place, body in enumerate(bodies):
        title = rf"\caption[]{{{escape(text)}}}\label{{{label}}}" if not place else r"\caption[]{Continued.}"
        parts = [title, r"\smallskip", body] if kind == "table" else [body, title]
        flush = [r"\clearpage"] if place and place % _FLOATS_PER_PAGE_BREAK == 0 else []
        floats += [*flush, rf"\begin{{{kind}}}[htbp]\centering", *parts, rf"\end{{{kind}}}%"]
    return "\n".join(["%", *floats, ""])


def _tables(finding: Finding) -> list[str]:
    table = result_table(finding, brief=True)
    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    # A header of two words or more goes on two lines, which keeps the table narrow.
    header = [
        rf"\shortstack[{side}]{{\strut " + r"\\\strut ".join(map(escape, _halves(title))) + "}"
        for side, title in zip(columns, table.header, strict=True)
    ]
    rows = [" & ".join(map(_cell, row)) + r" \\" for row in table.rows]
    # Not in the caption, which many classes set in capitals.
    note = escape(" ".join(filter(None, [finding.judged.detail, caption(finding)])))
    opening = rf"{{\footnotesize\tabcolsep=3pt\heldoutfit{{\begin{{tabular}}{{@{{}}{columns}@{{}}}}"
    head = [opening, r"\toprule", " & ".join(header) + r" \\", r"\midrule"]
    pages = (rows[first : first + ROWS_PER_FLOAT] for first in range(0, len(rows), ROWS_PER_FLOAT))
    first, *rest = ("\n".join([*head, *page, r"\bottomrule", r"\end{tabular}}}"]) for page in pages)
    return [first + "\n" + rf"\endgraf\smallskip\parbox{{\linewidth}}{{\footnotesize {note}}}", *rest]


def _halves(title: str) -> list[str]:
    words = title.split(" ")
    splits = [[" ".join(words[:cut]), " ".join(words[cut:])] for cut in range(1, len(words))]
    return min(splits, key=lambda halves: max(map(len, halves)), default=[title])


def _cell(text: str) -> str:
    if isinstance(text, VerdictText):
        verdict, _, reason = text.partition(" ")
        return rf"{verdict} {{\scriptsize {reason}}}" if reason else verdict
    return escape(text)


def _forests(panels: Sequence[Panel]) -> list[str]:
    """The plot, in as many figures as it needs. The parts of one claim share its scale."""
    pages: list[list[str]] = [[]]
    for frame, rows in panels:
        axis = estimate_axis(frame, rows, 0, _PLOT_WIDTH)
        for first in range(0, len(rows), ROWS_PER_FLOAT):
            lines = list(_panel(frame, rows[first : first + ROWS_PER_FLOAT], axis))
            if len(pages[-1]) + len(lines) > ROWS_PER_FLOAT + 10:
                pages.append([])
            pages[-1] += lines
    rows = [row for _, own in panels for row in own]
    widths = [
        *(rf"\heldoutwiden\heldoutname{{{_name(row)}}}%" for row in rows),
        *(rf"\heldoutwiden\heldoutlabel{{\scriptsize {escape(row.label)}}}%" for row in rows),
    ]
    opening = [r"{\footnotesize\def\heldoutname{0pt}%", *dict.fromkeys(widths), r"\heldoutshare"]
    return ["\n".join([*opening, *lines, "}"]) for lines in pages]


def _name(row: Row) -> str:
    return escape(shorten(row.name, 24))


def _panel(frame: Frame, rows: Sequence[Row], axis: Axis) -> Iterator[str]:
    low, high = frame.scale.bounds

    def at(value: float) -> int:
        return round(axis.position(value))

    start, end = 0 if low is None else at(low), _PLOT_WIDTH if high is None else at(high)
    ground = rf"\heldoutshade{{{start}}}{{{end - start}}}"
    ground += "".join(rf"\heldoutmargin{{{at(margin)}}}" for margin in frame.scale.margins)
    if frame.scale.kind == "change" and 0 not in frame.scale.margins:
        ground += rf"\heldoutzero{{{at(0)}}}"
    title = rf"\textbf{{{escape(frame.title)}}}. {escape(frame.legend)}."
    yield rf"\parbox{{\linewidth}}{{\raggedright\strut {title}\strut}}\endgraf"
    for row in rows:
        marks = ground
        if row.interval:
            left, right = map(at, row.interval)
            marks += rf"\heldoutbar{{{left}}}{{{right - left}}}{{2}}{{.6}}"
            for bound, arrow in zip(row.interval, ("<", ">"), strict=True):
                marks += "" if axis.holds(bound) else rf"\heldoutmark{{{at(bound)}}}{{${arrow}$}}"
        if row.value is not None:
            marks += rf"\heldoutmark{{{at(row.value)}}}{{\rule[.8pt]{{3pt}}{{3pt}}}}"
        yield rf"\heldoutline{{{_name(row)}}}{{{marks}}}{{\scriptsize {escape(row.label)}}}%"
    ticks = "".join(
        rf"\heldoutmark{{{at(value)}}}{{\rule[6pt]{{.3pt}}{{2pt}}}}"
        rf"\heldoutmark{{{at(value)}}}{{\lower1.5pt\hbox{{\scriptsize {escape(text)}}}}}"
        for value, text in tick_labels(frame, axis, 4)
    )
    yield rf"\heldoutline{{}}{{\heldoutbar{{0}}{{{_PLOT_WIDTH}}}{{7.7}}{{.3}}{ticks}}}{{}}\medskip"
