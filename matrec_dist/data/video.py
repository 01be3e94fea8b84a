"""The frames of a video file, through OpenCV. A frame is a page that has a time."""

import re
import threading
import weakref
from collections.abc import Callable
from functools import lru_cache
from typing import IO

import cv2
import numpy as np

from matrec_dist import files
from matrec_dist.data.rasters import ArrayRaster, Header, Raster, require_within_limit
from matrec_dist.errors import UnreadablePhoto, UsageError

SUFFIXES = (".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".mts", ".m2ts", ".mpg", ".mpeg", ".flv")
EVERY = 1.0  #: seconds from one frame that is used to the next, by default

#: FFmpeg would also open playlists, which name other files and hosts, so a file must begin as one of these does.
_CONTAINERS = {
    "MP4": rb"....(ftyp|moov|mdat|wide|free|skip)",
    "Matroska": rb"\x1a\x45\xdf\xa3",
    "AVI": rb"RIFF....AVI ",
    "stream": rb"\x30\x26\xb2\x75|FLV\x01|\0\0\x01[\xba\xb3]|G.{187}G|.{4}G.{191}G",  # which cannot be sought exactly
}
_NEAR = 48  # frames that are decoded sooner than sought
_lock = threading.Lock()


def is_video(url: str) -> bool:
    """Whether a file is named as a video is."""
    return url.lower().endswith(SUFFIXES)


def check_every(every: float) -> None:
    """Refuse a step that is no time."""
    if not 0 <= every < np.inf:
        raise UsageError("--every is a number of seconds, or 0 for every frame")


def chosen_frames(url: str, stamp: str, every: float) -> list[tuple[int, float]]:
    """The number, from 1, and the time of the frame nearest to each multiple of ``every`` seconds.

    Raises
    ------
    UnreadablePhoto
        If the file is not a video.
    """
    with _lock:
        times = _video(url, stamp).times
    steps = np.diff(times, append=times[-1] + (times[-1] - times[0]) / max(1, len(times) - 1))
    multiples_passed = (times + steps / 2) // max(every, 1e-9)
    chosen = np.flatnonzero(np.diff(multiples_passed, prepend=-1) > 0)
    return [(number + 1, round(float(times[number]), 3)) for number in chosen.tolist()]


def frame_raster(url: str, stamp: str, page: int) -> Raster:
    """One upright frame, by its number from 1. Frames are read quickest in order."""
    with _lock:
        video = _video(url, stamp)
        rgb = video.frame(page - 1)
    return ArrayRaster(rgb, Header(rgb.shape[:2], "video", pages=max(2, len(video.times))))


@lru_cache(maxsize=1)
def _video(url: str, stamp: str) -> "Video":
    """The last one stays open, until its file's ``stamp`` changes."""
    return Video(url)


class Video:
    """An open video.

    Attributes
    ----------
    times
        Each frame's, in seconds. They are the file's own, so a phone's varying frame rate does not shift them.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        with files.reader(url) as stream:
            head = stream.read(200)
        self._container = next((name for name, start in _CONTAINERS.items() if re.match(start, head, re.DOTALL)), "")
        if not self._container:
            raise UnreadablePhoto("not an MP4, MOV, Matroska, WebM, AVI, WMV, FLV or MPEG video")
        self._release: Callable[[], object] = lambda: None
        self.times = self._read_times()
        self._open()

    def frame(self, number: int) -> np.ndarray:
        """``(rows, columns, 3)`` RGB, by its number from 0."""
        if number >= len(self.times):
            raise UnreadablePhoto(f"has only {len(self.times)} frames")
        if self._container != "stream" and not self._current <= number <= self._current + _NEAR:
            self._seek(number)
        if self._current > number:
            self._open()
        while self._current < number and self._capture.grab():
            self._current += 1
        is_decoded, bgr = self._capture.retrieve() if self._current == number else (False, None)
        if not is_decoded or bgr is None:
            raise UnreadablePhoto("damaged or truncated, or in a codec that OpenCV cannot decode")
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)

    def _open(self, *parameters: int) -> None:
        self._release()
        stream = files.reader(self._url) if files.is_remote(self._url) else None
        self._capture = cv2.VideoCapture(stream or self._url, cv2.CAP_FFMPEG, list(parameters))  # type: ignore[arg-type]
        self._release = weakref.finalize(self, _close, self._capture, stream)
        self._current = -1  # the frame that was last grabbed

    def _read_times(self) -> np.ndarray:
        """From the packets, which are not decoded."""
        self._open(cv2.CAP_PROP_FORMAT, -1)
        capture = self._capture
        self._rate = capture.get(cv2.CAP_PROP_FPS)
        require_within_limit((int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)), int(capture.get(cv2.CAP_PROP_FRAME_WIDTH))))
        stamps = []
        while capture.grab():
            stamps.append(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
        times = np.sort([stamp for stamp in stamps if stamp >= 0])  # a trimmed video hides those before its start
        if not len(times) or not self._rate > 0:
            raise UnreadablePhoto("damaged or truncated, or without frames")
        has_own_times = np.diff(times).all()
        return times if has_own_times else np.arange(len(times)) / self._rate

    def _seek(self, number: int) -> None:
        """Go to the frame or before it. OpenCV seeks as if the rate were even, so see where it lands."""
        aim, retreat = round(self.times[number] * self._rate), _NEAR
        while aim > 0:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, aim)
            if self._capture.grab():
                time = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                self._current = int(np.abs(self.times - time).argmin())
                if self._container == "AVI":  # it numbers its frames, and a decoder's times for them lag
                    self._current = int(np.abs(self.times - aim / self._rate).argmin())
                if self._current <= number:
                    return
            aim, retreat = aim - retreat, 2 * retreat
        self._open()


def _close(capture: cv2.VideoCapture, stream: IO[bytes] | None) -> None:
    capture.release()
    if stream:
        stream.close()
