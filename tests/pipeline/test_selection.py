import json
import re
import shutil
import tomllib

import numpy as np
import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import matrec_dist as matrec
from matrec_dist import files
from matrec_dist.api import runs
from matrec_dist.data.tables import read_toml
from matrec_dist.pipeline.selection import Trial, greedy_search, helps, paired_gain, pooled_losses
from matrec_dist.settings.plan import make_plan
from matrec_dist.settings.presets import FOLDER
from matrec_dist.tasks import TASKS


def trial(losses, recipe=None):
    return Trial(recipe, -losses.mean(), 0, losses.mean(), 0, losses)


def test_the_greedy_search_stops_when_nothing_helps_and_breaks_ties_by_order():
    recipe = make_plan("search", None, None, {"features": "color,jet,sift,curvature"}).points[0].recipes[0]
    worth = {"color": 1, "jet": 3, "sift": 3, "curvature": 0}

    def score(sets):
        merits = [sum(worth[branch.name] for branch in chosen) for chosen in sets]
        return [Trial(recipe.with_branches(s), m, m, 0, 0) for s, m in zip(sets, merits, strict=True)]

    winner, rounds = greedy_search(recipe.branches, score, matrec.Progress())
    assert winner.recipe.features == ["jet", "sift", "color"]
    assert [len(trials) for trials in rounds] == [4, 3, 2, 1]


@pytest.mark.parametrize(("least_gain", "free", "kept"), [(0, 1, 3), (1, 1, 2), (9, 1, 1), (9, 2, 2), (9, 3, 3)])
def test_a_steady_gain_is_kept_and_one_within_its_noise_is_not(least_gain, free, kept):
    recipe = make_plan("search", None, None, {"features": "color,jet,sift"}).points[0].recipes[0]
    hardness, either_way = np.linspace(3, 30, 100), np.resize([0.5, -0.5], 100)
    gains = {"color": 1, "jet": 0.02 + either_way / 10, "sift": 0.01 + either_way}

    def score(sets):
        return [trial(hardness - sum(gains[branch.name] for branch in s), recipe.with_branches(s)) for s in sets]

    winner, _ = greedy_search(recipe.branches, score, matrec.Progress(), least_gain, free)
    assert winner.recipe.features == ["color", "jet", "sift"][:kept]


@given(st.integers(0, 1000), st.integers(2, 50))
def test_a_gain_over_its_error_is_the_paired_t_statistic(seed, count):
    before, after = np.random.default_rng(seed).random((2, count))
    gain = paired_gain(trial(before), trial(after))
    assert gain.mean / gain.standard_error == pytest.approx(stats.ttest_rel(before, after).statistic)


def test_without_a_log_loss_merit_alone_decides():
    worse, better = Trial(None, 0.5, 0.5, np.nan, 0), Trial(None, 0.6, 0.6, np.nan, 0)
    assert helps(worse, better, 1)
    assert not helps(better, worse, 1)


@pytest.mark.parametrize("task", ["label", "labels"])
def test_each_photo_has_its_own_loss(task):
    classes = np.arange(30) % 3
    scores = np.eye(3)[classes]
    scores[7] = np.roll(scores[7], 1)
    validation = TASKS[task].validation(scores, classes if task == "label" else np.eye(3, dtype=bool)[classes])
    assert validation.losses.argmax() == 7
    assert validation.losses.mean() == pytest.approx(validation.log_loss)


def test_the_papers_search_keeps_any_gain_and_the_default_one_only_a_clear_one():
    assert [make_plan("search", preset, None, {}).protocol.least_gain for preset in ("liu2010", None)] == [0, 1.25]


@given(st.integers(0, 1000), st.integers(1, 9))
def test_copies_of_the_photos_do_not_make_a_gain_surer(seed, copies):
    losses = np.random.default_rng(seed).random((2, 12))
    pooled = [pooled_losses(np.repeat(own, copies), np.repeat(np.arange(12), copies)) for own in losses]
    assert paired_gain(*map(trial, pooled)) == pytest.approx(paired_gain(*map(trial, losses)))


def test_a_released_run_is_repeated_by_its_config_and_taken_up_by_its_command(searched, tmp_path):
    run = shutil.copytree(searched, tmp_path / "run")
    config = tomllib.loads((run / "config.toml").read_text())
    released = {key: value for key, value in config.items() if key not in ("least_gain", "free_features")}
    assert make_plan("search", None, config | {"least_gain": 0}, {}).protocol.least_gain == 0
    with pytest.raises(matrec.UsageError, match="least_gain was"):
        runs.require_same_settings(str(run), "search", config | {"least_gain": 2})
    (run / "config.toml").write_text(tomli_w.dumps(released))
    runs.require_same_settings(str(run), "search", config)


def test_the_report_gives_each_rounds_cost(searched):
    rounds = json.loads((searched / "results.json").read_text())["splits"][0]["rounds"]
    page = (searched / "report.html").read_text()
    table = page[page.index("What each feature gains") :].partition("</table>")[0]
    costs = np.array(re.findall(r"<td>([\d.]+)</td></tr>", table), float)
    assert len(costs) == len(rounds)
    assert costs.sum() > 0
    assert "time to predict" in page


def test_everything_holds_the_other_presets_features_as_they_are():
    """So it can do as well as they do, and a store serves them all."""
    everything = read_toml(files.join(FOLDER, "everything.toml"))
    for name in ("deep", "materials", "alda"):
        preset = read_toml(files.join(FOLDER, f"{name}.toml"))
        for feature in preset["features"]:
            assert feature in everything["features"]
            assert everything.get(feature, {}) | {"weight": 1} == preset.get(feature, {}) | {"weight": 1}
