import unicodedata
from itertools import product
from operator import attrgetter

import numpy as np
import pytest
import tifffile

import matrec_dist
from matrec_dist.data.layouts import any_photos, read_data_set, task_of
from matrec_dist.data.layouts.listing import columns_of
from matrec_dist.data.stacks import with_pages
from matrec_dist.errors import UsageError
from tests.data.layouts.scenes import photo, write
from tests.helpers import CLASSES, save, texture


def listed(root, text, name="list.csv"):
    for file in "abcd":
        photo(root / f"{file}.png")
    return read_data_set(write(root / name, text))


@pytest.mark.parametrize(
    "text",
    [
        "path,label\na/1.png,NA\nb/1.png,007\n",
        "\ufeffPath;LABEL\r\na\\1.png;NA\r\n;\r\n\r\nb\\1.png; 007 \r\n",
        "My photos, 2026\n\nnote\tlabel\tpath\nx\tNA\t./a/1.png\n\t007\tb/1.png",
        "filename, 007, NA\na/1.png, 0, 1\nb/1.png, 1.0E+00, 0\n",
    ],
)
def test_lists_as_spreadsheets_save_them(text, tmp_path):
    photo(tmp_path / "a/1.png"), photo(tmp_path / "b/1.png")
    listing = read_data_set(write(tmp_path / "list.csv", text))
    assert [(p.url, p.label) for p in listing.photos] == [(f"{tmp_path}/a/1.png", "NA"), (f"{tmp_path}/b/1.png", "007")]
    assert listing.task == "label"


@pytest.mark.parametrize(
    "text",
    [
        "path,label\na.png,wood; brick\nb.png,wood\nc.png,;\nd.png,\n",
        'file;labels\na.png;"brick;wood;"\nb.png;wood\nc.png;";"\nd.png;\n',
        "path,wood,brick,site\na.png,1,1,x\nb.png,1,0,x\nc.png,0,0,y\nd.png,,,y\n",
        "path,wood,brick\na.png,TRUE,TRUE\nb.png,TRUE,FALSE\nc.png,FALSE,FALSE\nd.png,TRUE,\n",
        "path,wood,brick\na.png,yes,Yes\nb.png,Y,no\nc.png,N,NO\nd.png,,\n",
        "path,wood,brick,checked\na.png,1,1,yes\nb.png,1,0,no\nc.png,0,0,yes\nd.png,,,no\n",
    ],
)
def test_several_labels(text, tmp_path):
    listing = listed(tmp_path, text)
    assert (listing.task, task_of(tmp_path / "list.csv"), listing.classes) == ("labels", "labels", ["brick", "wood"])
    assert [photo.label for photo in listing.photos] == ["brick;wood", "wood", ""]
    assert [path for path, _ in listing.skipped] == [f"{tmp_path}/d.png"]


@pytest.mark.parametrize("tick", ["x", "X", "yes", "✓", "1"])
def test_ticks_among_blanks(tick, tmp_path):
    listing = listed(tmp_path, f"path,wood,brick,site\na.png,{tick},,north\nb.png,,{tick},east\nc.png,,,east\n")
    assert (listing.task, [photo.label for photo in listing.photos]) == ("label", ["wood", "brick"])


def test_a_runs_splits_are_read_back_with_their_masks_pages_and_groups(tmp_path):
    lines = ["path,label,mask,group"]
    for name, seed in product(CLASSES, range(4)):
        pages = np.stack([texture(name, 2 * seed + page) for page in range(2)])
        tifffile.imwrite(tmp_path / f"{name}{seed}.tif", pages, photometric="rgb")
        lines.append(f"{name}{seed}.tif,{name},mask.png,{name}-{seed}")
    save(tmp_path / "mask.png", np.tri(96, 128, dtype=bool))
    given = write(tmp_path / "list.csv", "\n".join(lines))
    matrec_dist.train(given, tmp_path / "run", preset="tiny", workers=1, splits=2)
    before, after = (with_pages(read_data_set(path).photos) for path in (given, tmp_path / "run/splits.csv"))
    identity = attrgetter("url", "page", "label", "mask", "group")
    assert len(after) == 24
    assert sorted(map(identity, after)) == sorted(map(identity, before))


def test_roboflows_one_hot_export(tmp_path):
    rows = {"train": ["a_jpg.rf.1.jpg, 1, 1, 0", "a_jpg.rf.2.jpg, 1, 1, 0"], "valid": ["b_jpg.rf.3.jpg, 0, 1, 0"]}
    rows["valid"].append("c_jpg.rf.4.jpg, 0, 0, 1")
    for side, lines in rows.items():
        write(tmp_path / side / "_classes.csv", "\n".join(["filename, Brick, wood, Unlabeled", *lines]))
        for line in lines:
            photo(tmp_path / side / line.split(",")[0])
    listing = read_data_set(tmp_path)
    assert (listing.task, listing.classes, len(listing.skipped)) == ("labels", ["Brick", "wood"], 1)
    assert [(photo.label, photo.split, photo.group) for photo in listing.photos] == [
        ("Brick;wood", "train", "a_jpg.rf."),
        ("Brick;wood", "train", "a_jpg.rf."),
        ("wood", "val", "b_jpg.rf."),
    ]


def test_a_folders_labels_csv_goes_before_its_subfolders(tmp_path):
    photo(tmp_path / "monday/1.png"), photo(tmp_path / "friday/1.png")
    write(tmp_path / "labels.csv", "path,label\nmonday/1.png,wood\nfriday/1.png,stone\n")
    assert read_data_set(tmp_path).classes == ["stone", "wood"]
    write(tmp_path / "elsewhere/labels.csv", "path,label\n../monday/1.png,wood\n")
    assert read_data_set(tmp_path / "elsewhere").photos[0].url == f"{tmp_path}/monday/1.png"
    write(tmp_path / "labels.csv", "path,label\nmonday/1.png,monday\n")
    assert read_data_set(tmp_path).classes == ["friday", "monday"]


def test_a_lists_own_cells_are_kept_as_typed(tmp_path):
    path = write(tmp_path / "list.csv", "Wall ID,File,note,note\n007,a.png,x,y\n008,a.png,,\n")
    listing = any_photos([photo(tmp_path / "a.png"), path])
    assert columns_of(listing.rows) == ["Wall ID", "File", "note", "note_4"]
    assert [list(row.values()) for row in listing.rows] == [[], ["007", "a.png", "x", "y"], ["008", "a.png", "", ""]]


@pytest.mark.parametrize("working", ["", "photos", "out"])
@pytest.mark.parametrize(
    ("text", "sides"),
    [
        ("path,label,suggested,confidence,p_label\n{},wood,stone,0.9,0.1\n", [""]),
        ("path,label,confidence,p_wood,truth,split\n{0},wood,1,1,wood,0\n{0},wood,1,1,wood,1\n", [""]),
        ("path,truth,split,side,hash,label,right,total\n{},wood,0,train,a,,,\n", ["train"]),
        ("path,label,split,side,hash,predicted\n{0},wood,0,test,a,wood\n{0},wood,1,train,a,\n", ["test"]),
    ],
)
def test_our_own_tables_are_read_back(text, sides, working, tmp_path, monkeypatch):
    image, table = photo(tmp_path / "photos/a.png"), write(tmp_path / "out/x/f.csv", text.format("photos/a.png"))
    monkeypatch.chdir(tmp_path / working)
    assert [(photo.url, photo.split) for photo in read_data_set(table).photos] == [(str(image), *sides)]


def test_paths_start_from_the_list_if_they_can(tmp_path, monkeypatch):
    photo(tmp_path / "a.png"), photo(tmp_path / "b.png"), photo(tmp_path / "set/a.png")
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "set/list.csv", "path,label\na.png,x\nb.png,y\n")
    assert [photo.name for photo in read_data_set("set/list.csv").photos] == ["set/a.png", "set/b.png"]


def test_each_folder_may_be_in_either_unicode_form(tmp_path):
    stored = photo(tmp_path / "été" / unicodedata.normalize("NFD", "béton/é.png"))
    assert read_data_set(write(tmp_path / "list.csv", "path,label\nété/béton/é.png,x\n")).photos[0].url == str(stored)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"path,label\na.png,b\xe9ton\n", "UTF-8"),
        (b"a.png,wood\n", "header row"),
        (b"path,site\na.png,north\n", "header row"),
        (b"path,label\na,b.png,wood\n", "more cells"),
        (b"path,label,split\na.png,wood,later\n", "train, val or test"),
        (b"path,label,split\na.png,wood,test\nb.png,wood,\n", "some photos a split"),
        (b"path,wood\na.png,1\nb.png,0\nc.png,O\nd.png,1\n", "row 4: wood is 'O'"),
    ],
)
def test_an_ambiguous_list_names_the_cause(data, cause, tmp_path):
    (tmp_path / "list.csv").write_bytes(data)
    with pytest.raises(UsageError, match=cause):
        read_data_set(tmp_path / "list.csv")
