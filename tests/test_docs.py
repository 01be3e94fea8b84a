"""Blocks marked ``console`` or ``python`` run as written, in order, in a folder where the demo has been run."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import matrec

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_examples_run(tmp_path):
    matrec("demo", cwd=tmp_path)
    blocks = [block for page in PAGES for block in re.findall(r"```(console|python)\n(.*?)```", page.read_text(), re.S)]
    assert len(blocks) > 5
    for language, text in blocks:
        if language == "python":
            done = subprocess.run([sys.executable, "-c", text], cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
        for line in re.findall(r"^\$ matrec (.*)", text, re.M):
            matrec(*shlex.split(line, comments=True), cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
