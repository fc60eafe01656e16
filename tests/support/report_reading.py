"""Reads a Markdown report as a reader's page shows it, with raw HTML allowed, as on GitHub."""

import io
import json
import re

from markdown_it import MarkdownIt
from rich.console import Console

from heldout_reports import render, verdict_table

REFERENCE = ("Part", "Pinned file", "Column")


def markdown_of(report, template_dir=None):
    return render(report, "md", template_dir)["REPORT3.md"]


def parse(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)


def shown(block):
    if block.children is None:
        return block.content
    return "".join(" " if part.type.endswith("break") else part.content for part in block.children)


def sections(markdown):
    """The visible text under each second-level heading, a line for each paragraph or cell."""
    found, lines, blocks = {}, [], parse(markdown)
    for place, block in enumerate(blocks):
        if block.type == "heading_open" and block.tag == "h2" and block.level == 0:
            lines = found[shown(blocks[place + 1])] = []
        if block.type != "html_block":
            lines.append(shown(block))
    return {heading: "\n".join(filter(None, lines)) for heading, lines in found.items()}


def tables(markdown):
    """Each table as a list of rows, each a dict by the column's heading. Reference tables are left out."""
    found = []
    for block in parse(markdown):
        if block.type == "table_open":
            found.append([])
        elif block.type == "tr_open":
            found[-1].append([])
        elif block.type == "inline" and block.level == 4 and found:
            found[-1][-1].append(shown(block))
    return [
        [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
        for rows in found
        if rows[0][0] not in REFERENCE
    ]


def words_outside_tables(markdown):
    """All that a reader sees with every fold open, commands too."""
    words, in_table = 0, 0
    for block in parse(re.sub(r"!\[.*|<!--.*|</?(details|summary)>", " ", markdown)):
        in_table += block.nesting * block.type.startswith("table_")
        words += 0 if in_table else len(shown(block).split())
    return words


def summary_of(report):
    """The headline and all that stands below it."""
    return next(iter(sections(markdown_of(report)).values()))


def section_of(report, heading):
    return sections(markdown_of(report))[heading]


def json_of(report):
    return json.loads(render(report, "json")["REPORT3.json"])


def printed(renderable, width=200, **options):
    """The lines on a terminal, each with its spaces closed up."""
    out = io.StringIO()
    Console(file=out, width=width, _environ={}, **options).print(renderable)
    return [" ".join(line.split()) for line in out.getvalue().splitlines()]


def printed_verdicts(report, replication=None):
    return " ".join(printed(verdict_table(report, replication)))
