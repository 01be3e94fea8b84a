"""The manual's examples run, its links lead somewhere, and its references are those of today's code."""

import re

import pytest

from docs.reference import generate
from tests.helpers import matrec
from tests.pages import ROOT, follow

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def test_the_examples_run_in_a_folder_where_the_demo_has_been_run(tmp_path):
    matrec("demo", cwd=tmp_path)
    printed = [text for page in sorted(ROOT.glob("docs/*.md")) for text in follow(page, tmp_path)]
    assert len(printed) > 20


def test_the_references_are_those_of_the_code():
    stale = [path.name for path, text in generate.pages().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run: make docs"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
