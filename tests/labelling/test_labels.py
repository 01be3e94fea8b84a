import errno
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from matrec_dist.data.photos import Photo
from matrec_dist.errors import UsageError
from matrec_dist.labelling.history import Entry
from matrec_dist.labelling.labels import LabelFile, class_name
from tests.helpers import rows

FILES = ["a.jpg", "b, c.jpg", "=d.jpg", "é.jpg"]
CLASSES = ["wood", '=HYPERLINK("x")', "<b>, 'x'", "béton"]


def opened(root):
    (root / "labels").mkdir(exist_ok=True)
    for name in FILES:
        (root / name).touch()
    labels = LabelFile(str(root / "labels"))
    return labels, [labels.key(Photo(str(root / name), name)) for name in FILES]


def held(labels):
    return dict(labels.entries), list(labels.classes)


entries = st.one_of(
    st.sampled_from([Entry(), Entry((), "aside")]),
    st.builds(
        Entry,
        st.lists(st.sampled_from(CLASSES), min_size=1, max_size=2, unique=True).map(tuple),
        st.sampled_from(["", "test", "checked"]),
    ),
)
labelling = st.dictionaries(st.integers(0, len(FILES) - 1), entries, min_size=1)
renaming = st.tuples(st.sampled_from(CLASSES), st.sampled_from(CLASSES))


@given(st.lists(labelling | renaming, max_size=5))
def test_every_action_is_on_disk_and_a_later_sitting_can_undo_them_all(tmp_path_factory, steps):
    root = tmp_path_factory.mktemp("folder")
    labels, keys = opened(root)
    before = {}
    for step in steps:
        state = held(labels)
        if isinstance(step, dict):
            labels.apply("labelled", {keys[place]: entry for place, entry in step.items()})
        elif step[0] in labels.classes:
            labels.rename(*step)
        if labels.latest:
            before.setdefault(labels.latest.id, state)
        assert held(opened(root)[0]) == held(labels)
    while (labels := opened(root)[0]).latest:
        expected = before[labels.latest.id]
        labels.undo()
        assert held(labels) == expected
    assert held(labels) == ({}, [])


def test_the_file_is_a_plain_list_that_a_spreadsheet_will_not_run(tmp_path):
    labels, keys = opened(tmp_path)
    labels.apply(
        "labelled", {keys[0]: Entry(("wood", "glass")), keys[1]: Entry(("=1+1",), "test"), keys[2]: Entry((), "aside")}
    )
    assert (tmp_path / "labels/labels.csv").read_text() == 'path,label\n../a.jpg,wood;glass\n"../b, c.jpg",\'=1+1\n'


def test_merging_leaves_one_of_each_label(tmp_path):
    labels, keys = opened(tmp_path)
    labels.apply(
        "labelled", {keys[0]: Entry(("oak", "wood")), keys[1]: Entry(("oak",), "test")}, ["oak", "glass", "wood"]
    )
    assert labels.rename("oak", "WOOD") == "merged oak into wood"
    assert held(labels) == ({keys[0]: Entry(("wood",)), keys[1]: Entry(("wood",), "test")}, ["glass", "wood"])
    with pytest.raises(UsageError):
        labels.rename("wood", "")


def test_edits_made_in_a_spreadsheet_meanwhile_are_kept(tmp_path):
    labels, keys = opened(tmp_path)
    labels.apply("labelled", {keys[0]: Entry(("wood",)), keys[1]: Entry(("wood",))})
    edited = f"Path;Label;Site Note\r\n{tmp_path}/a.jpg;glass;north\r\n../b, c.jpg;wood;east\r\n../gone.jpg;tile;\r\n"
    (tmp_path / "labels/labels.csv").write_text(edited, encoding="utf-8-sig")
    labels.refresh()
    labels.undo()
    assert rows(tmp_path / "labels/labels.csv") == [
        {"path": f"{tmp_path}/a.jpg", "label": "glass", "Site Note": "north"},
        {"path": "../gone.jpg", "label": "tile", "Site Note": ""},
        {"path": "../b, c.jpg", "label": "", "Site Note": "east"},
    ]


def test_a_photo_listed_under_two_labels_is_named(tmp_path):
    opened(tmp_path)
    (tmp_path / "labels/labels.csv").write_text("path,label\n../a.jpg,wood\n../a.jpg,glass\n")
    with pytest.raises(UsageError, match=r"a\.jpg.*wood;glass"):
        opened(tmp_path)


def test_half_a_line_from_a_killed_writer_costs_nothing(tmp_path):
    labels, keys = opened(tmp_path)
    labels.apply("first", {keys[0]: Entry(("wood",), "test")})
    with (tmp_path / "labels/history.jsonl").open("ab") as history:
        history.write(b'["1f", "sec')
    opened(tmp_path)[0].apply("third", {keys[1]: Entry((), "aside")})
    assert opened(tmp_path)[0].entries == {keys[0]: Entry(("wood",), "test"), keys[1]: Entry((), "aside")}


def test_an_action_that_could_not_be_saved_did_not_happen(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    labels, keys = opened(tmp_path)
    labels.apply("first", {keys[0]: Entry(("wood",))})
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space"):
            labels.apply("second", {keys[0]: Entry(("glass",))})
    labels.refresh()
    assert held(labels) == ({keys[0]: Entry(("wood",))}, ["wood"])
    assert labels.latest.text == "first"


@pytest.mark.parametrize("name", ["", " ", "a;b", "two\nlines", "x" * 81])
def test_names_that_could_not_be_read_back_are_refused(name):
    with pytest.raises(UsageError):
        class_name(name)


def test_what_a_person_changed_is_not_taken_over_again(tmp_path):
    photos = [Photo(str(tmp_path / name), name, label="oak") for name in FILES[:2]]
    labels, keys = opened(tmp_path)
    labels.start(["oak", "glass"], photos)
    assert labels.latest is None
    labels.rename("oak", "wood")
    labels.apply("cleared", {keys[0]: Entry()})
    labels, _ = opened(tmp_path)
    labels.start(["oak", "glass", "tile"], photos)
    assert held(labels) == ({keys[1]: Entry(("wood",))}, ["wood", "glass", "tile"])
