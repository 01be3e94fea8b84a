import json
import shutil
from datetime import date

import numpy as np
import openpyxl
import pytest
from PIL import Image

import matrec_dist
from matrec_dist.data.dates import day_text, read_dates
from matrec_dist.errors import UsageError
from tests.helpers import Counting, class_folders, matrec, mosaic, rows, save, texture

PLANNED, WORKING, OTHER = "grain", "bands", "blobs"
HEADER = "element,photos,planned,in_progress,start,finish"
#: Work runs from 10 to 20 March. Each element's photos, and its verdicts on 5, 15 and 25 March.
TIMELINES = {
    "early, then covered": ({3: PLANNED, 24: OTHER}, ["ahead", "on time", "on time"]),
    "slow": ({4: WORKING, 14: WORKING, 24: WORKING}, ["ahead", "on time", "behind"]),
    "late": ({22: WORKING, 24: PLANNED}, ["not due", "unknown", "finished late"]),
    "hidden": ({4: OTHER, 14: OTHER, 24: OTHER}, ["not due", "unknown", "unknown"]),
    "forgotten": ({1: WORKING}, ["ahead", "on time", "unknown"]),
    "seen afterwards": ({19: WORKING, 24: PLANNED}, ["not due", "unknown", "on time"]),
}


@pytest.fixture(scope="module")
def model(photos, tmp_path_factory):
    run = tmp_path_factory.mktemp("model") / "run"
    return matrec_dist.train(photos, run, preset="sharan2013", features="color,sift,jet", words=32, samples=3000)


@pytest.fixture(scope="module")
def site(model, tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    for number, (element, (days, _)) in enumerate(TIMELINES.items()):
        for day, name in days.items():
            save(root / f"photos/{element}/IMG_202603{day:02}.png", texture(name, 200 + 30 * number + day))
    halves = np.hstack([texture(PLANNED, 7, (288, 128)), texture(WORKING, 7, (288, 256))])
    save(root / "photos/wide/2026-03-24.png", halves)
    save(root / "photos/stranger.png", texture("reeds", 0))
    matrec_dist.index(root / "photos", root / "index", model=model)
    return root


def test_finding_by_material_and_date(site):
    found = matrec_dist.find(site / "index", material="GRAIN", top=4)
    assert [row["label"] for row in found] == [PLANNED] * 3 + [WORKING]
    assert found[3]["area"] == pytest.approx(1 / 3, abs=0.01)
    period = matrec_dist.find(site / "index", material=OTHER, since="4 March 2026", until=date(2026, 3, 14))
    assert sorted(row["date"] for row in period) == ["2026-03-04"] * 2 + ["2026-03-14"] * 2
    with pytest.raises(UsageError, match="choose from bands, blobs, grain"):
        matrec_dist.find(site / "index", material="steel")


def test_finding_by_example_and_by_its_region(site):
    assert {row["label"] for row in matrec_dist.find(site / "index", like=texture(OTHER, 999), top=4)} == {OTHER}
    found = matrec_dist.find(site / "index", like=site / "photos/wide/2026-03-24.png", region="0,0,128,96", top=3)
    assert {row["label"] for row in found} == {PLANNED}


def test_something_never_learned_is_unknown(site):
    [row] = matrec_dist.find(site / "index", material="unknown", top=1)
    assert (row["path"], row["label"], row["date"]) == (f"{site}/photos/stranger.png", "unknown", "")


def test_the_formats_of_find(site, tmp_path):
    command = "find", site / "index", "--material", WORKING, "--top", 3
    as_csv, as_json = (
        rows(matrec(*command, "--format", "csv").stdout),
        json.loads(matrec(*command, "--format", "json").stdout),
    )
    assert [row["path"] for row in as_csv] == [row["path"] for row in as_json]
    matrec(*command, "-o", tmp_path / "gallery.html")
    assert (tmp_path / "gallery.html").read_text().count("data:image") == 3
    assert "image-text" in matrec("find", site / "index", "--text", "rust", status=2).stderr


def test_an_update_adds_changes_and_drops_and_an_interrupted_one_leaves_the_old(model, tmp_path):
    data, index = class_folders(tmp_path / "data", 4, first=300), tmp_path / "index"
    assert matrec_dist.index(data, index, model=model)["undated"] == 12
    before = matrec_dist.find(index, like=texture(OTHER, 1), top=0)
    shutil.rmtree(data / "bands")
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2025:12:31 23:59:59"
    save(data / "new.png", texture(WORKING, 400), exif=exif.tobytes())
    save(data / "grain/300.png", texture(WORKING, 401))
    class_folders(data, 8, first=500, classes=[OTHER])
    interruptions = []

    class Interrupting(matrec_dist.Progress):
        def advance(self, stage, done, total):
            if stage == "indexing" and done:
                interruptions.append((done, total))
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        matrec_dist.index(data, index, progress=Interrupting())
    [(finished, total)] = interruptions
    assert 0 < finished < total == 10
    assert matrec_dist.find(index, like=texture(OTHER, 1), top=0) == before
    made = matrec_dist.index(data, index, progress=(seen := Counting()))
    assert (made["added"], made["changed"], made["dropped"]) == (9, 1, 4)
    assert seen.totals["indexing"] == total - finished
    assert {row["date"] for row in matrec_dist.find(index, material=WORKING, top=2)} == {"2025-12-31", ""}
    with pytest.raises(UsageError, match="would drop"):
        matrec_dist.index(data / "new.png", index)


def test_a_segmenter_gives_covered_areas_and_a_list_gives_dates_and_elements(segmenter, tmp_path):
    pixels, truth = mosaic(700)
    save(tmp_path / "a.png", pixels)
    (tmp_path / "list.csv").write_text("Path;Date;Element\na.png;25.03.2026;Wall\n")
    matrec_dist.index(tmp_path / "list.csv", tmp_path / "index", model=segmenter)
    [row] = matrec_dist.find(tmp_path / "index", material=matrec_dist.load(segmenter).classes[truth[0, 0]])
    assert (row["date"], row["area"]) == ("2026-03-25", pytest.approx((truth == truth[0, 0]).mean(), abs=0.06))
    (tmp_path / "s.csv").write_text(f"element,planned,start,finish\nwall,{row['label']},2026-04-01,2026-04-02\n")
    assert (
        matrec_dist.check_progress(tmp_path / "index", tmp_path / "s.csv", tmp_path / "out")["rows"][0]["verdict"]
        == "ahead"
    )


def test_every_cell_of_the_verdict_table(site, tmp_path):
    lines = [f'"{name}","{name}/*",{PLANNED},{WORKING},10/03/2026,20/03/2026' for name in [*TIMELINES, "typo"]]
    (tmp_path / "s.csv").write_text("\n".join([HEADER, *lines]))
    days = [word for day in (5, 15, 25) for word in ("--on", f"2026-03-{day:02}")]
    done = matrec("progress", site / "index", tmp_path / "s.csv", "-o", tmp_path / "out", *days)
    table = rows(tmp_path / "out/progress.csv")
    for name, (_, expected) in TIMELINES.items():
        assert [row["verdict"] for row in table if row["element"] == name] == expected, name
    assert table[2]["evidence"].endswith("IMG_20260303.png")
    assert "typo/* matches no photo" in done.stderr
    assert "finished late" in (tmp_path / "out/progress.html").read_text()


def test_a_workbook_with_regions(site, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Site plan"])
    book.active.append(["Element", "Photos", "Planned material", "In progress", "Start", "End", "Region"])
    for name, region in (("left", "0,0,0.33,1"), ("right", "50%,0,100%,100%")):
        book.active.append([name, "WIDE", PLANNED, WORKING, date(2026, 3, 10), date(2026, 3, 20), region])
    book.save(tmp_path / "s.xlsx")
    checked = matrec_dist.check_progress(site / "index", tmp_path / "s.xlsx", tmp_path / "out")
    assert [row["verdict"] for row in checked["rows"]] == ["on time", "behind"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a,slow,concrete,,2026-03-10,2026-03-20", "row 2.*concrete"),
        ("a,slow,grain,,03/04/2026,05/04/2026", "ambiguous"),
        ("a,slow,grain,,25/03/2026,03/26/2026", "other way round"),
        ("a,slow,grain,,March 2026,2026-03-20", "not a whole date"),
        ("a,slow,grain,,2026-03-20,2026-03-10", "finishes before"),
    ],
)
def test_mistakes_in_a_schedule(line, message, site, tmp_path):
    (tmp_path / "s.csv").write_text(f"{HEADER}\n{line}\n")
    with pytest.raises(UsageError, match=message):
        matrec_dist.check_progress(site / "index", tmp_path / "s.csv", tmp_path / "out")


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-04",
        "2026/3/4 10:30",
        "4 Mar 2026",
        "March 4th, 2026",
        "04-Mar-26",
        "4/3/26",
        "20260304",
        "46085",
        "2026:03:04 01:02:03",
    ],
)
def test_dates_as_people_type_them(text):
    assert day_text(read_dates([("here", text), ("there", "25/03/2026")])[0]) == "2026-03-04"
