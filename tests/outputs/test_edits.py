"""What a user has typed into one of matrec's files outlasts the next command."""

import shutil

import pytest

import matrec_dist
from matrec_dist import UsageError, outputs
from tests.helpers import Counting


def write(folder, text):
    with outputs.folder(folder) as held:
        held.write({"progress.csv": text})


def test_each_edited_version_is_kept_and_no_other(tmp_path):
    for text in (b"first", b"second"):
        write(tmp_path, text)
    for remark in (b"mine", b"mine too"):
        (tmp_path / "progress.csv").write_bytes(remark)
        write(tmp_path, b"third")
    (tmp_path / "progress.csv").write_bytes(b"my last")
    with outputs.folder(tmp_path) as held:
        held.remove(["progress.csv"])
    assert [path.read_bytes() for path in sorted(tmp_path.glob("*.csv"))] == [b"mine", b"mine too", b"my last"]


@pytest.mark.parametrize("of_an_earlier_release", [False, True])
def test_a_rerun_keeps_the_edited_file_beside_its_own(of_an_earlier_release, searched, photos, tmp_path):
    run, progress = shutil.copytree(searched, tmp_path / "run"), Counting()
    if of_an_earlier_release:
        (run / ".matrec-checksums").unlink()
    original = (run / "predictions.csv").read_text()
    (run / "predictions.csv").write_text(original + "checked by me\n")
    store = searched.parent / "store.zarr"
    matrec_dist.search(photos, run, config=run / "config.toml", store=store, progress=progress)
    assert (run / "predictions.csv").read_text() == original
    assert {path.name: path.read_text() for path in run.glob("*edited*")} == {
        "predictions.edited-1.csv": original + "checked by me\n"
    }
    assert any("predictions.edited-1.csv" in note for note in progress.notes)


@pytest.mark.parametrize(
    ("command", "options"),
    [("train", {}), ("search", {"preset": "deep"}), ("extract", {"features": "deep"}), ("label", {})],
)
def test_a_bad_output_is_refused_before_the_network_is_looked_for(command, options, photos, tmp_path):
    with pytest.raises(UsageError, match="would be a folder"):
        getattr(matrec_dist, command)(photos, tmp_path / "model.onnx", network="absent", **options)


def test_so_are_a_users_file_in_the_way_and_missing_photos(tmp_path):
    (tmp_path / "config.toml").write_text("mine")
    with pytest.raises(UsageError, match="did not write"):
        matrec_dist.train(output=tmp_path, classes="wood,stone", network="absent")
    with pytest.raises(UsageError, match="does not exist"):
        matrec_dist.train(tmp_path / "typo", tmp_path / "run", preset="deep", network="absent")
