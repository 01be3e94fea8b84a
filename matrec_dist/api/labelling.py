"""`label`: a page in the browser on which to label photos."""

import math
import os
import re
import shlex
import sys
import threading
import time
import webbrowser
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass

import tomli_w

from matrec_dist import files, outputs
from matrec_dist.aliases import Setting
from matrec_dist.api import heaps
from matrec_dist.api.default_preset import OWN_METHOD
from matrec_dist.api.prediction import load
from matrec_dist.api.session import Where
from matrec_dist.api.workspace import store_url
from matrec_dist.data.photos import Skipped
from matrec_dist.errors import MatrecError, UsageError
from matrec_dist.labelling.gathering import Gatherer
from matrec_dist.labelling.labels import HISTORY, LabelFile
from matrec_dist.labelling.lists import LABELS, read_heap
from matrec_dist.labelling.server import serving
from matrec_dist.labelling.session import Session
from matrec_dist.model.model import Model
from matrec_dist.progress import Progress
from matrec_dist.settings.layers import Config
from matrec_dist.settings.plan import Plan, Point
from matrec_dist.settings.schema import Protocol

SETTINGS = "settings.toml"
PUBLISH_EVERY = 3.0  # seconds, at most


@dataclass(frozen=True)
class Labelled:
    """What `label` returns."""

    path: str  #: of ``labels.csv``
    count: int  #: its labelled photos
    command: str  #: that trains on them, from the vectors that are stored already


def label(
    paths: heaps.Paths,
    output: files.Location,
    *,
    classes: heaps.Classes = (),
    model: files.Location | None = None,
    port: int = 0,
    browser: bool = True,
    announce: Callable[[str], None] = print,
    until: threading.Event | None = None,
    preset: str | None = None,
    config: Config = None,
    store: files.Location | None = None,
    strict: bool = False,
    **settings: Setting,
) -> Labelled:
    """Serve the labelling page on loopback, until the process is interrupted.

    Parameters
    ----------
    paths
        Photos, folders and lists. They are never moved or changed.
    output
        A local folder for ``labels.csv``. An existing one is continued.
    classes
        Names to start with.
    model
        A trained classifier. Its answers are the first suggestions, and its mistakes come up for review.
    port
        0 takes any free one.
    browser
        Whether to open the page, where there is a screen.
    announce
        Is given the page's address, with its token, as soon as that answers.
    until
        Setting it, from another thread, also ends the call.
    preset, config, store, strict, **settings
        As for `train`, with ``workers``, ``scheduler``, ``cluster`` and ``progress``.

    Returns
    -------
    Labelled
    """
    where, paths, until = Where.taken_from(settings), heaps.path_list(paths), until or threading.Event()
    progress = where.progress
    if files.is_remote(files.absolute(output)):
        raise UsageError("labels are saved after every key, so give -o a local folder; the photos may be anywhere")
    outputs.check_folder(output)
    trained = _load_model(model, preset, config, settings) if model else None
    listing = read_heap(paths, trained.classes if trained else ())
    heaps.refuse_skipped(listing.skipped, len(listing.photos), strict=strict)
    plan = _plan_of(trained) if trained else heaps.plan_for(preset, config, settings)

    with outputs.folder(output, note=progress.note) as folder:
        folder.reserve([HISTORY] if _is_plain_list(folder.path(LABELS)) else [LABELS, HISTORY])
        labels = LabelFile(folder.url)
        labels.start([*heaps.class_list(classes), *(trained.classes if trained else ())], listing.photos)
        options = ["--preset", preset] if preset else []
        if trained or config or settings:
            folder.write({SETTINGS: tomli_w.dumps(plan.config()).encode()})
            options = ["--config", os.path.join(output, SETTINGS)]
        command = _train_command(output, [*options, *(["--store", os.fspath(store)] if store else [])])
        session = Session(listing.photos, labels, command, reviewing=trained is not None)
        gatherer = heaps.gatherer_for(session.photos, plan, trained)

        with serving(session, port) as server, suppress(KeyboardInterrupt):
            announce(server.url)
            if browser and _has_screen():
                threading.Thread(target=webbrowser.open, args=(server.url_for_once,), daemon=True).start()
            _name_skipped(listing.skipped, progress)
            steps = heaps.gathering(gatherer, where, store_url(store, folder.url), strict=strict)
            try:
                _publish_vectors(steps, gatherer, session, until)
            except (MatrecError, OSError) as error:
                if strict:
                    raise
                session.finish(str(error))
                progress.note(f"no more suggestions can be made, but labels are still saved: {error}")
            _name_skipped(list(gatherer.unreadable.values()), progress)
            while not until.wait(1):  # a wait with no limit cannot be interrupted on Windows
                pass
        return Labelled(os.path.join(output, LABELS), len(labels.labelled_photos()), command)


def _is_plain_list(url: str) -> bool:
    """A list that begins as matrec's own does is continued, whoever made it, since all its cells are kept."""
    return os.path.isfile(url) and re.match(rb"path,label[,\r\n]", files.read(url)) is not None


def _load_model(model: files.Location, preset: str | None, config: Config, settings: dict[str, Setting]) -> Model:
    if preset or config or set(settings) - {"features", "network", "device"}:
        raise UsageError("--model brings its own settings, so it goes with no others")
    loaded = load(model, **settings).model
    if loaded.recipe.segments:
        raise UsageError(f"{model} labels pixels, and the page labels whole photos; give --model a classifier")
    return loaded


def _plan_of(model: Model) -> Plan:
    """Training again as this model was trained."""
    reader = model.reader
    protocol = Protocol(bands=reader.bands, range=reader.range if reader.range and reader.range_given else ())
    return Plan("train", OWN_METHOD, protocol, [Point({}, [model.recipe])], {})


def _train_command(output: files.Location, options: list[str]) -> str:
    """Its RUN lies beside the labels, and so has the same store."""
    shown = os.path.normpath(output)
    if os.path.basename(shown) in (".", "..") or shown.startswith("-"):
        shown = files.absolute(output)
    return shlex.join(["matrec", "train", shown, "-o", f"{shown}-model", "--refit", *options])


def _has_screen() -> bool:
    """Without one, as on a login node, a text browser would take over the terminal."""
    return sys.platform in ("darwin", "win32") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))


def _publish_vectors(
    steps: Generator[None, None, None], gatherer: Gatherer, session: Session, until: threading.Event
) -> None:
    """Hand the page each portion's vectors; or several portions' at once, where they come from the store."""
    published = -math.inf
    with closing(steps):
        for _ in steps:
            if gatherer.finished or time.monotonic() - published > PUBLISH_EVERY:
                session.publish(gatherer.heap(), gatherer.unreadable, gatherer.scanned)
                published = time.monotonic()
            if until.is_set():
                return
    session.finish()


def _name_skipped(skipped: list[Skipped], progress: Progress) -> None:
    for path, reason in skipped:
        progress.note(f"skipped {path}: {reason}")
