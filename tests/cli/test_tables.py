"""The table that `predict` and `find` write: the list's own columns, places, pages and GeoJSON."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from matrec_dist import cli
from matrec_dist.report.photo_table import carried_names
from tests.helpers import CLASSES, rows, save, texture

LIST = """path,Label,sample,depth,Latitude,longitude
gps.jpg,wood,007,-1.5,,
missing.jpg,,x,,,
stack.tif,glass,=1+1,2,,
plain.png,,"a, b",3,48.85,-2.35
"""
SYDNEY = [151.2152778, -33.8568056]


def run(line):
    result = CliRunner().invoke(cli.matrec, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture(scope="module")
def survey(searched, tmp_path_factory):
    root = tmp_path_factory.mktemp("survey")
    exif = Image.Exif()
    exif.get_ifd(0x8825).update({1: "S", 2: (33.0, 51.0, 24.5), 3: "E", 4: (151.0, 12.0, 55.0)})
    save(root / "gps.jpg", texture("bands", 90), exif=exif, quality=95)
    second_page = Image.fromarray(texture("grain", 90))
    save(root / "stack.tif", texture("blobs", 90), save_all=True, append_images=[second_page])
    save(root / "plain.png", texture("grain", 91))
    (root / "list.csv").write_text(LIST)
    run(f"index {root}/list.csv --model {searched} -o {root}/index")
    return root


@pytest.fixture(params=["predict", "find"])
def command(request, searched, survey, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return f"predict {searched} {survey}/list.csv" if request.param == "predict" else f"find {survey}/index"


def test_rows_carry_the_page_the_place_and_the_lists_columns(command):
    run(f"{command} -o out.csv")
    table = rows(Path("out.csv"))
    carried = ["input_path", "input_Label", "sample", "depth", "input_Latitude", "input_longitude"]
    assert list(table[0])[-9:] == ["page", "latitude", "longitude", *carried]
    assert [[row[name] for name in ("page", "latitude", "input_Label", "sample", "depth")] for row in table] == [
        ["", "-33.8568056", "wood", "007", "-1.5"],
        ["1", "", "glass", "'=1+1", "2"],
        ["2", "", "glass", "'=1+1", "2"],
        ["", "", "", "a, b", "3"],
    ]
    assert [max(CLASSES, key=lambda name: float(row[f"p_{name}"])) for row in table] == [*CLASSES, "grain"]


def test_geojson_has_a_point_for_each_photo_with_a_place(command):
    run(f"{command} -o out.geojson")
    run(f"{command} -o out.geojson")
    features = json.loads(Path("out.geojson").read_text())["features"]
    points = [feature["geometry"] and feature["geometry"]["coordinates"] for feature in features]
    assert points == [pytest.approx(SYDNEY, abs=1e-7), None, None, [-2.35, 48.85]]
    assert features[1]["properties"]["sample"] == "=1+1"


def test_one_find_gives_every_share_of_every_photo(survey, tmp_path):
    run(f"find {survey}/index -o {tmp_path}/shares.csv")
    for row in rows(tmp_path / "shares.csv"):
        shares = {name: float(row[f"share_{name}"]) for name in (*CLASSES, "unknown")}
        assert (sum(shares.values()), shares[row["label"]]) == (pytest.approx(1), float(row["area"]))


@given(st.lists(st.sampled_from(["path", "Path", "label", "input_label", "input_input_label", "x"]), unique=True))
def test_no_carried_column_hides_another(listed):
    names = carried_names(listed, ["path", "label"])
    assert len({name.lower() for name in ["path", "label", *names.values()]}) == 2 + len(listed)
    assert all(names[column] == column for column in listed if column.lower() not in ("path", "label"))
