import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from PIL import Image

from tests.helpers import CLASSES, MATREC, class_folders, matrec, rows, wait_for


def test_the_demo_and_a_prediction(tmp_path):
    assert "easy task" in matrec("demo", cwd=tmp_path).stderr
    assert json.loads((tmp_path / "runs/demo/results.json").read_text())["accuracy"] > 0.9
    [row] = rows(matrec("predict", "runs/demo", "runs/demo/photos/test/brick/0-5.png", cwd=tmp_path).stdout)
    assert row["label"] == "brick"


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [(["--help"], {"numpy", "pydantic", "rich"}), (["predict"], {"dask", "distributed", "sklearn", "zarr", "torch"})],
)
def test_heavy_imports_wait(command, unwanted, searched, photos):
    arguments = [*command, searched, photos / "bands/0.png"]
    log = matrec(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert not unwanted & {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_many_photos_stream_from_a_cluster_in_order(searched, tmp_path):
    data = class_folders(tmp_path / "many", 35, first=100)
    (data / "blobs/bad.jpg").write_text("no photo")
    done = matrec("predict", searched, data, "-o", tmp_path / "out.csv", "--always-answer")
    assert [row["label"] for row in rows(tmp_path / "out.csv")] == [name for name in CLASSES for _ in range(35)]
    assert sum(float(row["novelty"]) > 1 for row in rows(tmp_path / "out.csv")) <= 0.05 * 105
    assert "skipped" in done.stderr
    assert "bad.jpg" in done.stderr
    before = (tmp_path / "out.csv").read_bytes()
    matrec("predict", searched, data / "blobs", "-o", tmp_path / "out.csv", "--strict", status=1)
    assert (tmp_path / "out.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("classes", "count", "status", "message"),
    [((), 0, 2, "does not exist"), (CLASSES[:1], 5, 1, "two classes"), (CLASSES, 1, 1, "too few training")],
)
def test_bad_data_gives_one_clear_line(classes, count, status, message, tmp_path):
    done = matrec("search", class_folders(tmp_path / "data", count, 0, classes), "-o", tmp_path / "run", status=status)
    [line] = (line for line in done.stderr.splitlines() if not re.match(r"[a-z ]+: \d+/\d+", line))
    assert message in line


def test_names_stay_text_everywhere(photos, tmp_path):
    names = ["=1+1", "<script>alert(1)", "[red]\x1b[2J$x$"]
    for name, source in zip(names, CLASSES, strict=True):
        shutil.copytree(photos / source, tmp_path / "data" / name)
    matrec("train", "data", "-o", "run", "--features", "color", "--words", 8, cwd=tmp_path)
    assert "<script>" not in (tmp_path / "run/report.html").read_text()
    assert "'=1+1" in {row["label"] for row in rows(tmp_path / "run/predictions.csv")}
    shown = matrec("check", "data", cwd=tmp_path).stdout
    assert "[red]\\x1b[2J$x$" in shown
    assert "\x1b" not in shown


def test_show_draws_a_sheet_that_is_never_taken_for_a_photo(photos, searched, tmp_path):
    matrec("show", photos / "blobs/0.png", "-o", tmp_path / "sheet.png")
    with Image.open(tmp_path / "sheet.png") as sheet:
        assert sheet.width > 1500
    assert "matrec made" in matrec("predict", searched, tmp_path / "sheet.png", status=1).stderr


def test_a_full_disk_ends_cleanly_and_keeps_the_earlier_model(photos, searched, tmp_path):
    run = shutil.copytree(searched, tmp_path / "run")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = matrec("train", photos, "-o", run, "--features", "color", "--force", status=1, preexec_fn=limit)
    assert "File too large" in done.stderr.splitlines()[-1]
    assert (run / "model.matrec").read_bytes() == (searched / "model.matrec").read_bytes()
    assert not list(tmp_path.rglob("*.partial"))


def test_an_output_that_cannot_be_written_is_refused_before_any_work(photos, tmp_path):
    (tmp_path / "file").touch()
    assert len(matrec("search", photos, "-o", tmp_path / "file/run", status=1).stderr.splitlines()) == 1


def test_everything_listens_on_loopback_and_ctrl_c_leaves_no_worker(photos, tmp_path):
    command = [*MATREC, "search", str(photos), "-o", str(tmp_path / "run"), "--splits", "200"]
    driver = psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    try:
        wait_for(lambda: list(tmp_path.glob("store.zarr/dictionaries/*.zip")))
        family = [driver, *driver.children(recursive=True)]
        listening = set()
        for member in family:
            with suppress(psutil.NoSuchProcess):  # each k-means has a short-lived process
                listening |= {c.laddr.ip for c in member.net_connections() if c.status == "LISTEN"}
        assert listening == {"127.0.0.1"}
    finally:
        os.killpg(driver.pid, signal.SIGINT)
    messages = driver.communicate(timeout=60)[1]
    assert (driver.returncode, "Traceback" in messages) == (130, False), messages
    wait_for(lambda: not any(p.is_running() and p.status() != "zombie" for p in family), 10)
    assert "interrupted" in matrec("status", tmp_path / "run").stdout


def test_a_script_needs_no_main_guard(photos, tmp_path):
    script = f"import matrec_dist\nprint(matrec_dist.train({str(photos)!r}, 'run', features='color').accuracy)\n"
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.stdout == "1.0\n", done.stderr


def test_version_and_completion():
    assert matrec("--version").stdout.startswith("matrec, version ")
    typed = {"_MATREC_COMPLETE": "bash_complete", "COMP_WORDS": "matrec se", "COMP_CWORD": "1"}
    assert matrec(env=os.environ | typed).stdout.split() == ["plain,search"]
