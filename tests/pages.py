"""Following a page of the manual, as its reader would."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.helpers import CLASSES, class_folders, matrec, rows

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.S | re.M)


def follow(page, folder, edit=lambda text: text, **stand_ins):
    """Run the page's ``console`` and ``python`` blocks in order, and return what each step printed.

    A block with a ``title`` is saved as that file, after ``edit``. A command that is named in ``stand_ins`` needs a
    person, so that function runs it.
    """
    printed = []
    for language, title, text in BLOCK.findall((ROOT / page).read_text(encoding="utf-8")):
        if title:
            (folder / title).write_text(edit(text))
        elif language == "python":
            done = subprocess.run([sys.executable, "-c", text], cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            printed.append(done.stdout)
        elif language == "console":
            for line in re.findall(r"^\$ matrec (.*)", text, re.M):
                arguments = shlex.split(line, comments=True)
                printed.append(stand_ins.get(arguments[0], matrec)(*arguments, cwd=folder).stdout)
    return printed


def search_on_a_cluster(folder, edit):
    """Follow that walk-through, with the cluster file that ``edit`` makes of the page's."""
    class_folders(folder / "photos", 8)
    class_folders(folder / "new-photos", 1, first=50)
    _, status, logs, _ = follow("docs/walk-throughs/cluster.md", folder, edit)
    assert status.split()[1] in ("queued", "running")
    assert "runs/search/report.html" in logs
    assert [max(CLASSES, key=lambda name: float(row[f"p_{name}"])) for row in rows(folder / "answers.csv")] == [
        *CLASSES
    ]
