import os
import shutil
import signal
import subprocess
from contextlib import suppress

import pyarrow.parquet
import pytest

import matrec_dist
from matrec_dist.api import prediction_table, resuming
from matrec_dist.api.inputs import read_inputs
from matrec_dist.api.prediction import Policy
from matrec_dist.api.session import Where
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.execution.runner import Runner
from matrec_dist.model.model import Model
from tests.helpers import MATREC, Counting, matrec, rows, save, texture


def test_a_killed_predict_resumes_to_the_same_table_and_leaves_nothing_behind(searched, photos, tmp_path):
    arguments = ["predict", searched, *[photos] * 2, "-o"]
    matrec(*arguments, tmp_path / "whole.csv")
    dying = """
import os, signal
from matrec_dist.api import prediction_table, resuming
from matrec_dist.cli import main

def save_and_die(journal, start, predictions, save=resuming.Journal._save):
    save(journal, start, predictions)
    if start == 32:
        os.kill(os.getpid(), signal.SIGKILL)

resuming.Journal._save, resuming.SAVE_EVERY, prediction_table.MOST_A_PART = save_and_die, (99, 99), 72
main()
"""
    command = [MATREC[0], "-c", dying, *arguments, tmp_path / "out.csv"]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    assert not (tmp_path / "out.csv").exists()
    assert "resuming after 40 photos" in matrec(*arguments, tmp_path / "out.csv").stderr
    assert (tmp_path / "out.csv").read_text() == (tmp_path / "whole.csv").read_text()
    assert sorted(os.listdir(tmp_path)) == ["out.csv", "whole.csv"]


@pytest.mark.parametrize(("change", "opened"), [("nothing", 13), ("photo", 21), ("option", 37), ("torn part", 29)])
def test_saved_answers_count_only_while_nothing_behind_them_changes(
    change, opened, searched, photos, tmp_path, monkeypatch
):
    monkeypatch.setattr(resuming, "SAVE_EVERY", (99, 99))
    monkeypatch.setattr(prediction_table, "MOST_A_PART", 72)
    data, model = shutil.copytree(photos, tmp_path / "data"), matrec_dist.load(searched)
    (data / "bands/00.png").write_bytes(b"not a photo")  # the second, which is tried again, and fills a batch of 8

    def entries(policy, progress):
        given = read_inputs(data)
        table, where = prediction_table.PredictionTable(model.classes, given, "csv"), Where(progress=progress)
        resumable = prediction_table.resumable_entries(str(tmp_path / "out.csv"), model, given, table, policy, where)
        with suppress(KeyboardInterrupt), resumable as found:
            found = list(found)
            raise KeyboardInterrupt
        assert found == list(map(table.entry, model.predict(data, **policy._asdict())))

    entries(Policy(), Counting())
    if change == "photo":
        save(data / "grain/0.png", texture("grain", 99))
    if change == "torn part":
        (tmp_path / ".out.csv.resume/16.zip").write_bytes(b"PK")
    entries(Policy(min_confidence=1.0 if change == "option" else 0), seen := Counting())
    assert seen.totals["predicting"] == opened


def test_batches_that_share_a_task_are_answered_apart_and_a_deadly_photo_is_named(searched, photos, monkeypatch):
    def one_task(runner, stage, function, items, size):
        return iter([*function(items)[:-1], UnreadablePhoto("it killed every worker")])

    model, sizes, examine = matrec_dist.load(searched), [], Model.examine
    monkeypatch.setattr(Runner, "map_batches", one_task)
    monkeypatch.setattr(Model, "examine", lambda self, batch: sizes.append(len(batch)) or examine(self, batch))
    *_, last = model.predict(photos / "grain")
    assert sizes == [8, 4]
    assert (last.path, last.unreadable, last.problem) == (f"{photos}/grain/9.png", True, "it killed every worker")


def test_parquet_holds_the_csvs_table_with_types_and_can_be_written_again(searched, photos, tmp_path):
    (tmp_path / "list.csv").write_text(f"path,batch\n{photos}/bands/0.png,007\n{photos}/grain/1.png,=1+1\n")
    for name in ("p.csv", "p.parquet", "p.parquet"):
        matrec("predict", searched, tmp_path / "list.csv", "-o", tmp_path / name)
    table, expected = pyarrow.parquet.read_table(tmp_path / "p.parquet"), rows(tmp_path / "p.csv")
    assert table.column_names == list(expected[0])
    assert table["label"].to_pylist() == [row["label"] for row in expected]
    assert table["p_bands"].to_pylist() == pytest.approx([float(row["p_bands"]) for row in expected], rel=1e-5)
    assert (table["batch"].to_pylist(), table["latitude"].to_pylist()) == (["007", "=1+1"], [None, None])
