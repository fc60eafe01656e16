"""A report of release 0.1.0 or 0.2.0 as lines of plain text, whatever its format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from xml.etree import ElementTree

from heldout_reports.audit.differences import Written
from heldout_reports.formats.html import page_body
from heldout_reports.formats.latex_text import WRITTEN, keys
from heldout_reports.sections.findings import Finding

HEADINGS = ("h1", "h2", "h3", "h4")
_CHART = re.compile(r"\]\(([\w/-]+\.svg)\)")
_MACRO = re.compile(r"^\\heldoutset{round\d+/(.*?)}{(.*?)}%\n(?=\\heldoutset|\\expandafter)", re.M | re.S)
_FOREST_LABEL = re.compile(r"^\\heldoutline.*{\\scriptsize (.*)}%$", re.MULTILINE)
_WRAPPED = re.compile(r"\\heldoutchar{(.)}{\w+}|\\heldoutlong{(\w+)}")
_CHARACTERS = {spelling: character for character, spelling in WRITTEN.items()}
_SPELLING = re.compile("|".join(map(re.escape, _CHARACTERS)))
_JUNIT_ROW = re.compile(r"(.*): ((?:PASS|FAIL|INCOMPLETE|–).*, interval .*, n = .*)")
_JUNIT_VERDICTS = {"failure": "FAIL", "error": "INCOMPLETE", "skipped": ""}


@dataclass
class Line:
    """A heading, paragraph, list item, table row (`tr`) or label of a chart (`text`)."""

    tag: str
    cells: list[str] = field(default_factory=lambda: [""])
    hypothesis: str | None = None
    """Its id, where the format itself says which one the line is about."""


def lines_of(written: Written, findings: list[Finding]) -> list[Line]:
    text = written.text
    if written.format == "tex":
        return list(_latex(text, findings))
    if written.format == "junit":
        return list(_junit(text))
    if written.format == "md":
        charts = {path: written.linked(path) or "" for path in _CHART.findall(text)}
        forest = "".join(chart for path, chart in charts.items() if path.endswith("/forest.svg"))
        text = f"{page_body(text, charts)}<h2></h2>{forest}"
    return _Page(text).lines


class _Page(HTMLParser):
    """Leaves out quotations, which hold warnings and the author's notes, commands, and charts' scales."""

    def __init__(self, page: str) -> None:
        super().__init__()
        self.lines = [Line("p")]
        self._skipped: list[str] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in ("blockquote", "pre", "style") or (tag == "text" and ("class", "soft small") in attrs):
            self._skipped.append(tag)
        elif tag in (*HEADINGS, "title", "p", "li", "tr", "text"):
            self.lines.append(Line(tag, [] if tag == "tr" else [""]))
        elif tag in ("td", "th"):
            self.lines[-1].cells.append("")

    def handle_endtag(self, tag: str) -> None:
        if self._skipped[-1:] == [tag]:
            self._skipped.pop()

    def handle_data(self, data: str) -> None:
        if not self._skipped and self.lines[-1].cells:
            self.lines[-1].cells[-1] += data


def _latex(text: str, findings: list[Finding]) -> Iterator[Line]:
    names = [*(finding.judged.id for finding in findings), *(findings[0].round.scenarios if findings else ())]
    name_of = {key: name for name, key in keys(names).items()}
    deciding = {finding.judged.id: finding.rows[0][0] for finding in findings}
    yield Line("p", [text.partition("\n")[0]])
    for key, body in _MACRO.findall(text):
        *parts, last = key.split("/")
        id, *scenario = [name_of.get(part, part) for part in parts] or [None]
        if scenario or (id and last not in ("table", "claim", "verdict", "outcome")):
            yield Line("tr", [*(scenario or [deciding.get(id or "", "")]), _unescape(body)], id)
        elif last == "forest":
            yield from (Line("text", [_unescape(label)]) for label in _FOREST_LABEL.findall(body))
        else:
            yield Line("h2")
            for line in body.split("\n"):
                cells = [_unescape(cell) for cell in line.split(" & ")]
                yield Line("tr", cells, id) if cells[1:] else Line("p", [f"{last}= {cells[0]}"], id)


def _unescape(text: str) -> str:
    text = _SPELLING.sub(lambda found: _CHARACTERS[found[0]], _WRAPPED.sub(r"\1\2", text))
    return re.sub(r"\\(?:kern0pt|allowbreak){}", "", text)


def _junit(text: str) -> Iterator[Line]:
    root = ElementTree.fromstring(text)
    for element in (root, *root):
        for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            if element.get(key) != str(len(element.findall(f".//{tag}"))):
                raise ValueError(f"it miscounts its {key}")
    for place, suite in enumerate(root):
        properties = {each.get("name"): each.get("value", "") for each in suite.iter("property")}
        lead = f"with the phrase “{properties.get('phrase')}” " if place else ""
        yield Line("p", [lead + properties.get("verdict", "")])
        yield from (Line("p", [line]) for line in suite.findtext("system-out", "").split("\n"))
        for case in suite.iter("testcase"):
            name, problems = case.get("name", ""), [each for each in case if each.tag in _JUNIT_VERDICTS]
            verdict = _JUNIT_VERDICTS[problems[0].tag] if problems else "PASS"
            yield Line("testcase", [name])
            messages = [each.get("message", "") for each in problems]
            for line in [verdict, *messages, *"\n".join(case.itertext()).split("\n")]:
                row = _JUNIT_ROW.fullmatch(line)
                yield Line("tr", list(row.groups())) if row else Line("p", [line])
