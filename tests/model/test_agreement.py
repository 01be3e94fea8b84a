"""Every command asks the one model, and so gets the same answer."""

import numpy as np
import pytest

import matrec_dist as matrec
from tests.helpers import CLASSES, class_folders, mosaic, rows, save, texture
from tests.helpers import matrec as command


def test_predict_evaluate_and_index_give_a_photo_the_same_probabilities(searched, tmp_path):
    """One photo is larger than the working size, one is mixed, and one is of something else."""
    pictures = {"large": texture("bands", 80, (700, 900)), "mixed": mosaic(3)[0], "plain": texture("bands", 81)}
    for name, pixels in (pictures | {"stranger": texture("reeds", 0)}).items():
        save(tmp_path / f"data/bands/{name}.jpg", pixels, quality=95)
    predicted = matrec.load(searched).predict(tmp_path / "data")
    matrec.evaluate(searched, tmp_path / "data", tmp_path / "evaluated")
    evaluated = rows(tmp_path / "evaluated/predictions.csv")
    matrec.index(tmp_path / "data", tmp_path / "index", model=searched)
    indexed = sorted(matrec.find(tmp_path / "index", material="bands", top=0), key=lambda row: row["path"])
    for prediction, *others in zip(predicted, evaluated, indexed, strict=True):
        for row in others:
            found = {name: float(row[f"p_{name}"]) for name in CLASSES}
            assert found == pytest.approx(prediction.probabilities, abs=1e-3)
    assert [row["label"] for row in indexed[2:]] == [p.label for p in predicted[2:]] == ["bands", "unknown"]


def test_strangers_are_unknown_unless_an_answer_is_asked_for(searched, tmp_path):
    paths = [save(tmp_path / f"{n}.png", p) for n, p in enumerate([texture("grain", 70), texture("reeds", 0)])]
    known, stranger = rows(command("predict", searched, *paths).stdout)
    assert (known["label"], stranger["label"]) == ("grain", "unknown")
    assert float(known["novelty"]) < 1 < float(stranger["novelty"])
    assert rows(command("predict", searched, paths[1], "--always-answer").stdout)[0]["label"] in CLASSES
    assert matrec.load(searched).predict(np.zeros((96, 128, 3), np.uint8))[0].label == "unknown"


def test_a_class_called_unknown_is_told_from_no_answer(tmp_path):
    class_folders(tmp_path / "photos", 4)
    (tmp_path / "photos/grain").rename(tmp_path / "photos/unknown")
    run = matrec.train(tmp_path / "photos", tmp_path / "run", features="color", words=8, samples=500, workers=1)
    photo, model = texture("grain", 70), matrec.load(run)
    assert model.predict(photo, always_answer=True)[0].label == "unknown"
    assert model.predict(photo, masks=[np.zeros((96, 128), bool)])[0].label == "(unknown)"
    assert model.predict(texture("reeds", 0), min_confidence=1)[0].label == "(unknown)"


def test_a_released_model_turns_no_photo_away():
    model = matrec.load(__file__.rpartition("model")[0] + "formats/model-1/alda.matrec")
    [prediction] = model.predict(texture("reeds", 0))
    assert (prediction.label in CLASSES, prediction.novelty > 1) == (True, True)


@pytest.mark.parametrize("fixture", ["searched", "segmenter"])
def test_a_stream_answers_each_frame_before_it_asks_for_the_next(fixture, request):
    asked = []

    def camera():
        for number in range(3):
            asked.append(number)
            yield texture("grain", 60 + number)

    assert [len(asked) for _ in matrec.load(request.getfixturevalue(fixture)).stream(camera())] == [1, 2, 3]
