"""The README's study runs, and the manual's links lead somewhere."""

import re
from pathlib import Path

import pytest

import heldout

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/*.md"))]


def test_the_readmes_study_runs(tmp_path):
    file, readme = tmp_path / "round1.yaml", (ROOT / "README.md").read_text(encoding="utf-8")
    file.write_text(re.search(r"```yaml\n(.*?)```", readme, re.DOTALL)[1], encoding="utf-8")
    heldout.freeze(file)
    # Recycling paths helps far too much on degraded links for "the mean is unchanged" to hold.
    assert heldout.run(file).verdict == "FAIL"
    assert "## Verdict: FAIL" in (tmp_path / "REPORT1.md").read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
