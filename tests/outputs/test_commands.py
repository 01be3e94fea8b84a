"""No command replaces or removes what matrec did not write, or what it reads."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import zarr
from click.testing import CliRunner

import matrec_dist
from matrec_dist import MatrecError, UsageError, cli
from tests.helpers import MATREC, class_folders, matrec, mosaic, rows, save, wait_for

OLD_INDEX = Path(__file__).parents[1] / "formats/index-1"
QUICK = {"preset": "tiny", "workers": 1}


def run(line):
    """The command, in this process."""
    result = CliRunner().invoke(cli.matrec, line.split(), catch_exceptions=False)
    return result.exit_code, result.output


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def desk(searched, tmp_path, monkeypatch):
    """The working folder, with a run, an index, photos and the user's own files."""
    monkeypatch.chdir(tmp_path)
    class_folders(tmp_path / "d", 3)
    shutil.copytree(searched, "run")
    shutil.copytree(OLD_INDEX, "i")
    Path("schedule.csv").write_text("element,photos,planned,start,finish\nwall,*,grain,2026-03-10,2026-03-20\n")
    Path("list.csv").write_text("path,label\nd/grain/0.png,grain\n")
    Path("link.csv").symlink_to("list.csv")
    Path("mine").mkdir()
    for name in ("config.toml", "progress.html", "catalogue.zip", "page.html", "photos"):
        Path("mine", name).write_text("my own work")
    Path("out.csv.job").mkdir()
    Path("out.csv.job/log.txt").write_text("my own work")
    return tmp_path


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict run -o d/grain/0.png d/grain/1.png", "did not write"),
        ("predict run d -o list.csv", "did not write"),
        ("predict run list.csv -o link.csv", "also an input"),
        ("predict run d -o run/model.matrec", "also an input"),
        ("predict run d -o run/predictions.csv", "another command wrote"),
        ("predict run d -o out.xlsx", "ends in .csv"),
        ("find i --material grain -o d/grain/0.png", "did not write"),
        ("find i --material grain -o i/catalogue.zip", "another command wrote"),
        ("find i --material grain -o mine/page.html", "did not write"),
        ("find i --material grain --format json -o out.csv", "ends in .json"),
        ("show -o d/grain/0.png d/grain/1.png", "did not write"),
        ("show d/grain/1.png -o out.jpg", "ends in .png"),
        ("extract d -o d", "not an earlier export"),
        ("extract d -o out.npy", "out.zarr"),
        ("progress i schedule.csv --on 2026-03-15 -o mine", "progress.html that matrec did not write"),
        ("progress i schedule.csv --on 2026-03-15 -o out.html", "would be a folder"),
        ("train d -o mine --preset tiny --force", "config.toml that matrec did not write"),
        ("train run/splits.csv -o run --preset tiny --force", "also an input"),
        ("evaluate run d -o list.csv", "is a file"),
        ("index d --model run -o mine --force", "catalogue.zip that matrec did not write"),
        ("demo -o mine", "did not write"),
        ("submit -- predict run d -o out.csv", "log.txt that matrec did not write"),
    ],
)
def test_a_refusal_changes_nothing(line, message, desk):
    before = contents(desk)
    with pytest.raises(UsageError, match=message):
        run(line)
    assert contents(desk) == before


@pytest.mark.parametrize(
    "line",
    [
        "predict run d/grain/0.png -o out.csv",
        "find i --material grain -o out.csv",
        "find i --material grain -o out.json",
        "find i --material grain -o out.html",
        "find i --material grain -o out.2026",
        "show d/grain/0.png -o out.png",
        "progress i schedule.csv --on 2026-03-15 -o out",
    ],
)
def test_an_earlier_output_is_replaced(line, desk):
    assert run(line)[0] == run(line)[0] == 0


def test_a_table_that_a_spreadsheet_saved_again_is_the_users(desk):
    run("predict run d/grain/0.png -o out.csv")
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(UsageError, match="did not write"):
        run("predict run d/grain/0.png -o out.csv")


@pytest.mark.parametrize(
    "line",
    [
        "train d -o out --features color --features sift",
        "train d -o out --set words=1 --set words=2",
        "predict run d -o a.csv --output b.csv",
        "find i --material grain --day-first --month-first",
        "store prune --older-than 1 --older-than 0",
    ],
)
def test_a_repeated_option_is_refused(line, desk):
    status, output = run(line)
    assert (status, "give it once" in output) == (2, True)


def test_one_command_in_a_folder_does_not_give_the_next_the_users_files(desk):
    run("progress i schedule.csv --on 2026-03-15 -o out")
    Path("out/config.toml").write_text("mine")
    with pytest.raises(UsageError, match=r"config\.toml"):
        matrec_dist.train("d", "out", **QUICK)
    Path("out/config.toml").rename("out/sweep.csv")
    matrec_dist.train("d", "out", **QUICK)
    assert Path("out/sweep.csv").read_text() == "mine"


def test_a_second_writer_of_a_run_or_an_index_is_refused(desk):
    refusals = []

    class Rival(matrec_dist.Progress):
        def __init__(self, command):
            self.command = command

        def advance(self, stage, done, total):
            if stage == "scanning" and not done:
                with pytest.raises(MatrecError, match="another command is writing"):
                    self.command()
                refusals.append(stage)

    matrec_dist.train("d", "out", progress=Rival(lambda: matrec_dist.train("d", "out", seed=1, **QUICK)), **QUICK)
    matrec_dist.index("d", "new", model="out", progress=Rival(lambda: matrec_dist.index("d", "new", model="run")))
    assert len(refusals) == 2
    assert "seed = 0" in Path("out/config.toml").read_text()


def test_folders_without_a_record_are_known_by_their_contents(desk, segmenter):
    """That is how the first release left them."""
    commands = [f"predict {segmenter} d/grain -o seg", "index d -o i --force", "train d -o out --preset tiny --force"]
    for line in [*commands, "progress i schedule.csv --on 2026-03-15 -o site"]:
        run(line)
        for record in desk.glob("*/.matrec-files"):
            record.unlink()
        assert run(line)[0] == 0


def test_segmenting_never_mixes_or_replaces_other_photos_results(segmenter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["mon/IMG_1.png", "tue/IMG_1.png", "tue/IMG_2.png"]):
        save(tmp_path / name, mosaic(seed)[0])
    run(f"predict {segmenter} mon -o out --probabilities")
    before = contents(tmp_path)
    with pytest.raises(UsageError, match=r"was made from .*mon/IMG_1\.png"):
        run(f"predict {segmenter} tue -o out")
    assert contents(tmp_path) == before
    run(f"predict {segmenter} mon -o out")
    assert not list(tmp_path.glob("out/probabilities/*"))
    save(tmp_path / "out/labels/IMG_2.png", mosaic(2)[1])
    with pytest.raises(UsageError, match="did not write"):
        run(f"predict {segmenter} tue/IMG_2.png -o out")


def test_an_export_keeps_the_users_additions_and_clears_what_a_killed_one_left(desk):
    matrec_dist.extract("d/grain", "x.zarr", features="color,sift")
    group = zarr.open_group("x.zarr")
    group.create_array("sift/pca", shape=(1,), dtype="u1")[0] = 7
    group.attrs["mine"] = 1
    Path("x.zarr/notes.txt").write_text("mine")
    with subprocess.Popen([*MATREC, "extract", "d", "-o", "x.zarr"], start_new_session=True) as killed:
        wait_for(lambda: list(desk.rglob("*.partial/zarr.json")))
        os.killpg(killed.pid, signal.SIGKILL)
    matrec_dist.extract("d/blobs/0.png", "x.zarr", features="sift")
    group = zarr.open_group("x.zarr", mode="r")
    assert (group["sift/pca"][0], group["sift/offsets"].shape, group.attrs["mine"]) == (7, (2,), 1)
    assert [path.name for path in sorted(desk.glob("x.zarr/*"))] == ["notes.txt", "sift", "zarr.json"]
    assert not list(desk.rglob("*.partial"))


def test_an_index_keeps_photos_that_still_exist_whichever_has_gone(desk):
    matrec_dist.index("d", "new", model="run", tiles=1)
    Path("d/bands/0.png").unlink()
    with pytest.raises(UsageError, match="would drop 5 photos"):
        matrec_dist.index("d/grain", "new")
    Path("d/bands").rename("moved"), Path("d/blobs").rename("gone")
    assert matrec_dist.index("d", "new")["dropped"] == 6


def test_an_index_drops_a_photo_that_exists_only_when_it_leaves_the_same_list(desk):
    matrec_dist.index("d", "new", model="run", tiles=1)
    with pytest.raises(UsageError, match="would drop 3 photos"):
        matrec_dist.index(["d/grain", "d/bands"], "new")
    paths = sorted(map(str, Path("d").rglob("*.png")))

    def listing(name, count):
        Path(name).write_text("\n".join(["path", *paths[:count]]))
        return matrec_dist.index(name, "new")["dropped"]

    assert [listing("all.csv", 9), listing("all.csv", 8)] == [0, 1]
    for name, count in [("other.csv", 7), ("all.csv", 3)]:
        with pytest.raises(UsageError, match="still exist"):
            listing(name, count)


def test_force_rebuilds_a_damaged_catalogue(desk):
    Path("i/catalogue.zip").write_bytes(Path("i/catalogue.zip").read_bytes()[:100])
    with pytest.raises(MatrecError, match="--force"):
        matrec_dist.index("d", "i")
    assert matrec_dist.index("d", "i", force=True)["n_photos"] == 9
    assert len(json.loads(run("find i --material grain --format json")[1])) == 9


def test_an_accented_name_in_an_ascii_locale(desk):
    Path("schedule.csv").write_text("element,planned,start,finish\nFaçade,grain,2026-03-10,2026-03-20\n", "utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = matrec("progress", "i", "schedule.csv", "--on", "2026-03-15", "-o", "out", env=ascii_only)
    assert "Fa\\xe7ade" in done.stdout
    assert rows(desk / "out/progress.csv")[0]["element"] == "Façade"
