from fractions import Fraction

import numpy as np
import pytest

from matrec_dist import files
from matrec_dist.data.layouts import any_photos
from matrec_dist.data.stacks import with_pages
from matrec_dist.data.survey import survey
from matrec_dist.errors import UnreadablePhoto, UsageError
from matrec_dist.pipeline.scan import surveyed
from tests.helpers import save, texture, write_video


def counting(path, count=120, rate=20, codec="mp4v"):
    """Each frame's grey level is twice its number."""
    return write_video(path, [np.full((32, 48, 3), 2 * number, np.uint8) for number in range(count)], rate, codec)


def frames_of(path, every=1):
    return with_pages(any_photos([path]).photos, every)


@pytest.mark.parametrize(
    ("name", "codec"), [("é.mp4", "mp4v"), ("a.avi", "MJPG"), ("a.mkv", "FFV1"), ("a.wmv", "WMV2")]
)
def test_frames_are_right_in_any_order(tmp_path, name, codec):
    frames = frames_of(counting(tmp_path / name, codec=codec), 0.5)
    assert [(frame.page, frame.time) for frame in frames] == [(1 + 10 * step, step / 2) for step in range(12)]
    everything = [frame.read(None).rgb for frame in frames_of(tmp_path / name, 0)]
    assert [rgb.mean() for rgb in everything] == pytest.approx(2 * np.arange(120), abs=5)
    for place in (11, 0, 7, 7, 8, 2):
        assert np.array_equal(frames[place].read(None).rgb, everything[10 * place])


def test_times_do_not_drift_at_a_fractional_rate(tmp_path):
    times = [frame.time for frame in frames_of(counting(tmp_path / "a.mp4", rate=float(Fraction(7500, 1001))))]
    assert times == pytest.approx(range(16), abs=0.07)


def test_a_remote_video_is_read_as_a_stream(tmp_path):
    files.write({"memory://videos/a.mp4": counting(tmp_path / "a.mp4").read_bytes()})
    assert frames_of("memory://videos/a.mp4")[4].read(None).rgb.mean() == pytest.approx(160, abs=5)


def test_folders_hold_videos_but_for_those_of_live_photos(tmp_path):
    save(tmp_path / "IMG_1.jpg", texture("grain", 0))
    counting(tmp_path / "IMG_1.MOV", 5), counting(tmp_path / "walk.MP4", 30)
    found = [(frame.name.rpartition("/")[2], frame.time) for frame in frames_of(tmp_path)]
    assert found == [("IMG_1.jpg", None), ("walk.MP4", 0), ("walk.MP4", 1)]


@pytest.mark.parametrize("content", [b"", b"ffconcat version 1.0\nfile good.mp4\n", "cut"])
def test_what_is_no_video_is_named_when_it_is_read(tmp_path, content):
    good = counting(tmp_path / "good.mp4").read_bytes()
    (tmp_path / "a.mp4").write_bytes(good[: len(good) // 2] if content == "cut" else content)
    [source] = frames_of(tmp_path / "a.mp4")
    with pytest.raises(UnreadablePhoto, match=r"not an MP4|damaged"):
        source.read(None)


@pytest.mark.parametrize("every", [-1, float("nan"), float("inf")])
def test_a_step_that_is_no_time_is_refused(every):
    with pytest.raises(UsageError, match="--every"):
        with_pages([], every)


def test_the_frames_of_a_video_are_a_group(tmp_path):
    for seed in range(2):
        write_video(tmp_path / f"{seed}.mp4", [texture("blobs", 3 * seed + step) for step in range(3)], 1)
    listing = any_photos([tmp_path])
    frames = with_pages(listing.photos)
    groups = surveyed(listing, frames, [survey(frame) for frame in frames]).groups.reshape(2, 3)
    assert [len(set(row)) for row in groups] == [1, 1]
    assert groups[0, 0] != groups[1, 0]
