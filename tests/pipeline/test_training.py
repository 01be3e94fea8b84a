import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import matrec_dist as matrec
from tests.helpers import CLASSES, Counting, answers, class_folders, rows, save, texture

QUICK = {"preset": "sharan2013", "features": "color,sift", "samples": 2000, "words": 16}


def test_the_main_job_writes_a_whole_run(searched):
    results = json.loads((searched / "results.json").read_text())
    assert (results["accuracy"], results["n_train"], results["n_test"]) == (1, 30, 6)
    assert results["classes"] == list(CLASSES)
    assert len(results["splits"][0]["rounds"][0]) == 8
    assert list(rows(searched / "predictions.csv")[0]) == [
        "path",
        "label",
        "confidence",
        *(f"p_{c}" for c in CLASSES),
        "truth",
        "split",
    ]
    assert all(part in (searched / "report.html").read_text() for part in ("round by round", "Confusion", "data:image"))


@pytest.mark.parametrize(
    "settings",
    [
        {"preset": "liu2010", "topics": 6, "features": "color,jet", "words": 16},
        {"preset": "materials", "words": 4},
        {"preset": "scenes", "words": 4, "kernel": "chi2", "c": [1, 10]},
        {"preset": "nbnn"},
        {"preset": "vz", "k": 3, "words": 16},
        {"preset": "stf-classify", "depth": 5},
        {"preset": "tiny", "features": "tiny,luminance", "classifier": "svm"},
    ],
    ids=lambda settings: settings["preset"],
)
def test_a_saved_model_predicts_as_it_did_before_saving(settings, photos, tmp_path):
    assert matrec.train(photos, tmp_path / "run", samples=2000, **settings).accuracy > 0.8
    tested = rows(tmp_path / "run/predictions.csv")
    shutil.rmtree(tmp_path / "store.zarr")
    for row, again in zip(tested, matrec.load(tmp_path / "run").predict([row["path"] for row in tested]), strict=True):
        assert [float(row[f"p_{name}"]) for name in CLASSES] == pytest.approx(
            list(again.probabilities.values()), abs=2e-3
        )


@given(height=st.integers(1, 90), width=st.integers(1, 90), name=st.sampled_from(CLASSES))
def test_a_file_and_its_array_get_the_same_answer(height, width, name, searched, tmp_path_factory):
    pixels = texture(name, 77)[:height, :width]
    from_file, from_array = matrec.load(searched).predict(
        [save(tmp_path_factory.mktemp("p") / "a.png", pixels), pixels]
    )
    assert from_file.probabilities == pytest.approx(from_array.probabilities, abs=1e-4)
    assert sum(from_array.probabilities.values()) == pytest.approx(1) or from_array.problem


def test_no_evidence_and_low_confidence_are_unknown(searched):
    model, photo = matrec.load(searched), texture("grain", 99)
    assert model.predict(photo)[0].label == "grain"
    assert model.predict(photo, min_confidence=1)[0].label == "unknown"
    [empty] = model.predict(photo, masks=np.zeros(photo.shape[:2], bool))
    assert (empty.label, empty.confidence, "no evidence" in empty.problem) == ("unknown", 0, True)


def test_the_number_of_workers_and_the_files_names_change_nothing(photos, searched, tmp_path):
    for number, path in enumerate(sorted(photos.glob("*/*"), reverse=True)):
        (tmp_path / "moved" / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "moved" / path.parent.name / f"{number}.png")
    matrec.search(tmp_path / "moved", tmp_path / "run", config=searched / "config.toml", workers=1)
    assert sorted(answers(tmp_path / "run")) == sorted(answers(searched))


def test_only_what_is_missing_is_computed(photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    matrec.train(data, tmp_path / "a", **QUICK)
    matrec.train(data, tmp_path / "a", progress=(same := Counting()), **QUICK)
    matrec.train(data, tmp_path / "b", progress=(sibling := Counting()), classifier="nn", **QUICK)
    assert not same.totals
    assert set(sibling.totals) == {"scoring candidates", "fitting", "testing", "drawing the report"}
    (data / "bands/0.png").rename(data / "bands/renamed.png")
    matrec.train(data, tmp_path / "a", progress=(moved := Counting()), **QUICK)
    assert (moved.totals["scanning"], moved.totals["encoding"], moved.totals["fitting"]) == (1, 0, 0)


def test_nothing_fitted_sees_a_test_photo(tmp_path):
    class_folders(tmp_path / "data/train", 6)
    models = []
    for first in (20, 40):
        shutil.rmtree(tmp_path / "data/test", ignore_errors=True)
        class_folders(tmp_path / "data/test", 3, first)
        matrec.search(tmp_path / "data", tmp_path / f"{first}/run", features="color,stf", samples=2000, depth=4)
        models.append((tmp_path / f"{first}/run/model.matrec").read_bytes())
    assert models[0] == models[1]


def test_an_earlier_model_is_not_replaced_by_mistake_or_by_a_failure(photos, tmp_path):
    run = tmp_path / "run"
    matrec.train(photos, run, **QUICK)
    before = (run / "model.matrec").read_bytes()
    with pytest.raises(matrec.UsageError, match=r"seed was 0, now 1.*--force"):
        matrec.train(photos, run, seed=1, **QUICK)
    other = class_folders(tmp_path / "other", 4, first=60)
    with pytest.raises(matrec.UsageError, match="other photos"):
        matrec.train(other, run, **QUICK)
    (other / "bands/bad.jpg").write_text("not a photo")
    with pytest.raises(matrec.MatrecError, match=r"bad\.jpg"):
        matrec.train(other, run, strict=True, force=True, **QUICK)
    assert (run / "model.matrec").read_bytes() == before


def test_bad_blank_and_conflicting_photos_do_not_stop_a_run(photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    (data / "bands/cut.png").write_bytes((data / "bands/0.png").read_bytes()[:900])
    shutil.copy(data / "blobs/0.png", data / "grain/twin.png")
    save(data / "grain/blank.png", np.full((50, 50), 9, np.uint8))
    save(data / "lonely/1.png", texture("reeds", 0))
    results = matrec.train(data, tmp_path / "run", **QUICK | {"features": "color,edge-slice"}).results
    skipped = [item["path"].removeprefix(f"{data}/") for item in results["skipped"]]
    assert skipped == ["bands/cut.png", "blobs/0.png", "grain/twin.png"]
    assert ";" in results["skipped"][1]["reason"]
    assert results["n_train"] + results["n_test"] == 37
    assert "untested, with no test photos: lonely" in results["notes"]


def test_folds_test_every_photo_once_and_compare_pairs_them(photos, tmp_path):
    matrec.train(photos, tmp_path / "good", folds=3, **QUICK)
    matrec.train(photos, tmp_path / "poor", folds=3, preset="tiny")
    matrec.train(photos, tmp_path / "other", folds=3, preset="tiny", seed=1)
    assert len({row["path"] for row in rows(tmp_path / "good/predictions.csv")}) == 36
    good, poor = matrec.compare(tmp_path / "good", tmp_path / "poor")
    assert poor["low"] < poor["difference"] == pytest.approx(poor["accuracy"] - good["accuracy"])
    assert poor["high"] < 0
    assert matrec.compare(tmp_path / "poor", tmp_path / "other")[1]["n_test"] == 36


def test_leaving_out_each_group(photos, tmp_path):
    results = matrec.train(photos, tmp_path / "run", folds="groups", group_by=r"\d(?=\.png)", preset="tiny").results
    assert sorted(split["n_test"] for split in results["splits"]) == [3] * 8 + [6] * 2


def test_a_sweep_opens_each_photo_once_for_all_its_points(photos, tmp_path):
    vary, seen = {"words": [2, 16], "classifier": ["nn", "svm"]}, Counting()
    run = matrec.sweep(photos, tmp_path / "run", vary=vary, features="sift", samples=2000, progress=seen)
    table = rows(tmp_path / "run/sweep.csv")
    assert (seen.totals["encoding"], seen.totals["fitting dictionaries"]) == (36, 2)
    [best] = (row for row in table if row["best"] == "True")
    assert float(best["validation_accuracy"]) == max(float(row["validation_accuracy"]) for row in table)
    assert (len(table), run.results["classifier"]) == (4, best["classifier"])


def test_a_continued_run_encodes_only_new_photos_and_disputes_a_wrong_label(photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    matrec.train(data, tmp_path / "old", refit=True, **QUICK)
    class_folders(data, 3, first=30)
    save(data / "bands/wrong.png", texture("grain", 55))
    new = matrec.train(data, tmp_path / "new", from_run=tmp_path / "old", progress=(seen := Counting())).results
    assert (seen.totals["encoding"], seen.totals["fitting dictionaries"], new["previous"]["n_test"]) == (10, 0, 6)
    assert matrec.compare(tmp_path / "old", tmp_path / "new")[1]["difference"] == 0
    assert [(row["path"], row["suggested"]) for row in rows(tmp_path / "new/review.csv")] == [
        (f"{data}/bands/wrong.png", "grain")
    ]


def test_evaluate_matches_classes_by_name_and_leaves_out_training_photos(photos, searched, tmp_path):
    data = class_folders(tmp_path / "data", 2, first=70, classes=("grain", "reeds"))
    shutil.copytree(photos / "blobs", data / "blobs")
    results = matrec.evaluate(searched, data, tmp_path / "out").results
    assert (results["accuracy"], results["n_test"], results["n_seen"], len(results["skipped"])) == (1, 4, 10, 2)
    assert results["recall"] == [None, 1, 1]


def test_a_feature_of_ones_own(photos, tmp_path):
    def mean_colour(image):
        return image.rgb[image.mask].mean(axis=0)

    assert matrec.train(photos, tmp_path / "run", features=[mean_colour]).accuracy == 1
    with pytest.raises(matrec.MatrecError, match="needs the feature mean_colour"):
        matrec.load(tmp_path / "run")
    model = matrec.load(tmp_path / "run", features=[mean_colour])
    assert [p.label for p in model.predict(photos / "bands", workers=1)] == ["bands"] * 12


def test_a_feature_from_an_entry_point(photos, tmp_path, monkeypatch):
    (tmp_path / "own_features.py").write_text("def rows(image):\n    return image.rgb.mean(axis=1)\n")
    (tmp_path / "own-1.dist-info").mkdir()
    (tmp_path / "own-1.dist-info/METADATA").write_text("Name: own\nVersion: 1\n")
    (tmp_path / "own-1.dist-info/entry_points.txt").write_text("[matrec.features]\nrow-colour = own_features:rows\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert matrec.search(photos, tmp_path / "run", features="row-colour", words=8).accuracy == 1
    assert matrec.load(tmp_path / "run").predict(texture("blobs", 50))[0].label == "blobs"


def test_extract_writes_plain_zarr(photos, searched, tmp_path):
    import zarr

    matrec.extract(photos / "bands", tmp_path / "raw.zarr", features="color,sift")
    raw = zarr.open_group(tmp_path / "raw.zarr")
    assert (np.diff(raw["color/offsets"][:]) == 20 * 26).all()
    assert (raw["sift/values"].shape, len(raw.attrs["paths"])) == ((raw["sift/offsets"][-1], 128), 12)
    written = matrec.extract(photos / "bands", tmp_path / "raw.zarr", model=searched)
    assert zarr.open_group(tmp_path / "raw.zarr")[next(iter(written["features"]))].shape == (12, 24)
    with pytest.raises(matrec.UsageError, match="not an earlier export"):
        matrec.extract(photos / "bands", photos, features="color")
