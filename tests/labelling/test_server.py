"""The page's server, on loopback, with made-up vectors."""

import http.client
import io
import json
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from matrec_dist.data.photos import Photo
from matrec_dist.errors import UsageError
from matrec_dist.labelling.heap import Answers, Heap, Words
from matrec_dist.labelling.history import Entry
from matrec_dist.labelling.labels import LabelFile
from matrec_dist.labelling.server import serving
from matrec_dist.labelling.session import Session
from tests.helpers import rows, save
from tests.labelling.heaps import NAMES, clouds

COUNT = 200


def true_class(name):
    return NAMES[int(Path(name).stem) % len(NAMES)]


class Tab:
    """Asks what the page asks."""

    def __init__(self, server, session, folder):
        self.server, self.session, self.csv = server, session, folder / "labels.csv"
        self.truth = [NAMES.index(true_class(photo.name)) for photo in session.photos]

    def publish(self, **known):
        self.session.publish(Heap(np.arange(len(self.truth)), clouds(self.truth), **known), [])

    def request(self, path, body=None, token=None, **headers):
        token = self.server.guard.token if token is None else token
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.port)) as connection:
            connection.request("GET" if body is None else "POST", f"{path}?token={token}", body, headers)
            response = connection.getresponse()
            return response.status, response.read(), response.headers

    def ask(self, route, status=200, **body):
        found, content, _ = self.request(f"/api/{route}", json.dumps(body))
        assert found == status, content
        return json.loads(content) if status == 200 else content.decode()

    def screen(self, kind="next", **body):
        return self.ask("screen", kind=kind, **body)

    def give(self, photos, label=true_class, view="next"):
        changes = [{"id": p["id"], "was": p["labels"], "labels": [label(p["name"])]} for p in photos]
        return self.ask("label", changes=changes, view=view, shown=[p["id"] for p in photos])


@contextmanager
def sitting(root, count=COUNT, labelled=None):
    (root / "labels").mkdir(exist_ok=True)
    photos = [Photo(str(root / f"{number}.png"), f"{number}.png") for number in range(COUNT)]
    labels = LabelFile(str(root / "labels"))
    entries = {labels.key(photos[number]): Entry((name,)) for number, name in (labelled or {}).items()}
    labels.apply("", entries, NAMES)
    session = Session(photos[:count], labels, "matrec train labels -o model", reviewing=True)
    with serving(session) as server:
        yield Tab(server, session, root / "labels")


@pytest.fixture
def tab(tmp_path):
    with sitting(tmp_path) as opened:
        opened.publish()
        yield opened


def test_it_listens_on_loopback_alone_and_names_a_taken_port(tab):
    ours = [c.laddr for c in psutil.Process().net_connections() if c.status == psutil.CONN_LISTEN]
    assert [address.ip for address in ours if address.port == tab.server.port] == ["127.0.0.1"]
    with pytest.raises(UsageError, match="--port"), serving(tab.session, tab.server.port):
        pass


def test_every_request_needs_the_token_a_loopback_host_and_its_own_origin(tab):
    add = json.dumps({"name": "new"})
    refused = [
        {"token": ""},
        {"token": "%C3%A9"},
        {"token": tab.server.guard.token[:-1]},
        {"Host": "other.example"},
        {"Host": f"127.0.0.1.other.example:{tab.server.port}"},
        {"Origin": "http://other.example"},
        {"Origin": f"http://127.0.0.1:{tab.server.port + 1}"},
        {"Origin": "null"},
    ]
    for how in refused:
        for path, body in [("/", None), ("/photos/0/small", None), ("/api/class", add)]:
            assert tab.request(path, body, **how)[0] == 403, (path, how)
    assert len(tab.ask("state")["state"]["classes"]) == len(NAMES)
    forwarded = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}  # as through ssh -L
    status, _, headers = tab.request("/api/class", add, **forwarded)
    assert status == 200
    assert "default-src 'none'" in headers["Content-Security-Policy"]


def test_the_address_on_the_browsers_command_line_works_once(tab):
    ticket = tab.server.url_for_once.rpartition("=")[2]
    assert tab.server.url.endswith(tab.request("/", token=ticket)[2]["Location"])
    assert tab.request("/", token=ticket)[0] == 403


def test_only_the_given_photos_are_served_and_only_by_id(tmp_path):
    for number in (0, 1):
        save(tmp_path / f"{number}.png", np.full((600, 800, 3), 200, np.uint8))
    with sitting(tmp_path, count=1, labelled={1: "b"}) as tab:
        picture = Image.open(io.BytesIO(tab.request("/photos/0/small")[1]))
        assert (picture.format, picture.size, picture.getpixel((9, 9))) == ("JPEG", (256, 192), (200, 200, 200))
        assert tab.session.photos[1].name.endswith("1.png")  # it teaches, but was not given
        for path in [
            "/photos/1/small",
            "/photos/-1/small",
            "/photos/0.png/small",
            "/photos/0/9",
            "/static/../guard.py",
        ]:
            assert tab.request(path)[0] == 404, path


def test_bad_requests_change_nothing(tab):
    assert tab.request("/api/label", "{")[0] == 400
    assert tab.request("/api/label", "", **{"Content-Length": str(2**30)})[0] == 413
    tab.ask("label", 400, changes=[{"id": -1, "was": [], "labels": ["a"]}])
    good = {"id": 0, "was": [], "labels": ["a"]}
    assert "no photo" in tab.ask("label", 409, changes=[good, good | {"id": COUNT}])
    assert "no class" in tab.ask("label", 409, changes=[good, good | {"id": 1, "labels": ["e"]}])
    assert rows(tab.csv) == []


def test_labelling_starts_before_there_are_vectors_and_goes_on_if_they_fail(tmp_path):
    with sitting(tmp_path) as tab:
        first = tab.screen()
        assert first["state"]["working"]
        assert [photo["suggested"] for photo in first["photos"]] == [[]] * 24
        tab.session.finish("no network")
        assert tab.give(first["photos"])["state"]["failure"] == "no network"
        assert len(rows(tab.csv)) == 24


def test_the_model_relearns_and_its_suggestions_are_saved_only_when_accepted(tab):
    first = tab.screen()["photos"]
    tab.give(first)
    second = tab.screen()["photos"]
    assert [photo["suggested"] for photo in second] == [[true_class(photo["name"])] for photo in second]
    third = tab.screen(passed=[photo["id"] for photo in second])["photos"]
    assert len({photo["id"] for photo in first + second + third}) == 72
    assert {row["path"]: row["label"] for row in rows(tab.csv)} == {
        f"../{photo['name']}": true_class(photo["name"]) for photo in first
    }


def test_accuracy_comes_only_from_random_photos_that_teach_nothing(tab):
    for _ in range(2):
        assert tab.give(tab.screen()["photos"])["state"]["accuracy"] is None
    drawn = tab.screen()
    assert drawn["kind"] == "test"
    assert not any(photo["suggested"] for photo in drawn["photos"])
    tab.ask("class", name="e")
    tab.give(drawn["photos"][:18], view="test")
    tab.give(drawn["photos"][18:], lambda name: "e", view="test")
    after = tab.screen()
    assert after["kind"] == "next"
    assert after["state"]["accuracy"] == pytest.approx(
        {"share": 0.75, "low": 0.551, "high": 0.880, "count": 24}, abs=1e-3
    )
    assert tab.screen("likely", text="e")["photos"] == []


def test_a_stale_tab_overwrites_and_undoes_nothing(tab):
    stale = tab.screen()["photos"][:2]
    mine = tab.give(stale[:1], lambda name: "a")["state"]["undo"]
    answer = tab.give(stale, lambda name: "b")
    assert "1 photo" in answer["warning"]
    assert [photo["labels"] for photo in answer["photos"]] == [["a"], ["b"]]
    assert "another tab" in tab.ask("undo", 409, action=mine["id"])
    assert tab.ask("undo", action=answer["state"]["undo"]["id"])["undone"] == [stale[1]["id"]]
    assert [row["label"] for row in rows(tab.csv)] == ["a"]


def test_a_models_mistakes_and_disputed_labels_come_first_and_only_until_confirmed(tmp_path):
    given = {number: true_class(str(number)) for number in range(100)} | {0: "b"}
    with sitting(tmp_path, labelled=given) as tab:
        numbers = [int(Path(photo.name).stem) for photo in tab.session.photos]
        # The model has learnt photo 0's wrong label by heart, and errs on photo 1.
        answered = np.eye(4)[[{0: 1, 1: 3}.get(number, number % 4) for number in numbers]]
        tab.publish(answers=Answers(NAMES, answered, answered > 0))
        first = tab.screen("start")
        assert first["kind"] == "review"
        assert [(p["name"], p["labels"], p["suggested"], p["reason"]) for p in first["photos"]] == [
            ("1.png", ["b"], ["d"], "mistake"),
            ("0.png", ["b"], ["a"], "likely wrong"),
        ]
        tab.give(first["photos"], view="review")
    with sitting(tmp_path) as tab:
        tab.publish(answers=Answers(NAMES, answered, answered > 0))
        tab.session.finish()
        assert tab.screen("start")["kind"] == "next"
        assert {"path": "../0.png", "label": "a"} in rows(tab.csv)


def test_words_and_examples_find_their_class(tab):
    assert not tab.screen()["state"]["can_search"]
    tab.publish(words=Words(clouds(tab.truth), lambda phrase: np.eye(32, dtype=np.float32)[NAMES.index(phrase)]))
    found = tab.screen("search", text="c")["photos"]
    alike = tab.screen("similar", photo=found[0]["id"])["photos"]
    assert [true_class(photo["name"]) for photo in found + alike] == ["c"] * 48
    assert [photo["suggested"] for photo in found] == [["c"]] * 24  # from the names alone
