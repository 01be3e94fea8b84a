import tomllib

import pytest
import tomli_w

from matrec_dist.errors import UsageError
from matrec_dist.features.custom import from_function
from matrec_dist.settings.plan import make_plan
from matrec_dist.settings.presets import PRESETS


def recipe(preset="bag-of-sift", config=None, **flags):
    return make_plan("train", preset, config, flags).points[0].recipes[0]


@pytest.mark.parametrize("preset", [name for name in PRESETS if "deep" not in name and name != "everything"])
def test_a_saved_config_gives_the_same_plan(preset):
    plan = make_plan("train", preset, None, {"seed": 3})
    assert make_plan("train", None, tomllib.loads(tomli_w.dumps(plan.config())), {}) == plan


def test_a_sweeps_config_gives_the_same_grid():
    vary = {"encoding": "histogram,fisher", "classifier": "nn,svm", "features": "color,color+sift"}
    plan = make_plan("sweep", None, None, {"vary": vary})
    assert len(plan.points) == 8
    assert make_plan("sweep", None, tomllib.loads(tomli_w.dumps(plan.config())), {}) == plan


def test_flags_override_the_config_which_overrides_the_preset(tmp_path):
    (tmp_path / "c.toml").write_bytes("\ufeffwords = 50\r\n[sift]\r\nstep = 7\r\ncell = 3\r\n".encode())
    [branch] = recipe(config=tmp_path / "c.toml", settings={"sift.cell": "8"}).branches
    assert branch.options == {"step": 7, "cell": 8, "root": True, "floor": 0.03}
    assert branch.encoding_options == {"words": 50}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"preset": "lui2010"}, "did you mean liu2010"),
        ({"features": "colour"}, "did you mean color"),
        ({"classifier": "tree"}, "choose from alda, svm"),
        ({"wrods": 5}, "did you mean .*words"),
        ({"config": {"sift": {"stride": 2}}}, "sift.stride"),
        ({"topics": 5}, "no effect on this run's features and classifier"),
        ({"step": -1}, "sift.step cannot be -1"),
        ({"kernel": "rbf"}, "'linear', 'intersection' or 'chi2'"),
        ({"classifier": "alda", "encoding": "fisher"}, "alda cannot use sift with the fisher encoding"),
        ({"classifier": "nbnn", "features": "tiny"}, "nbnn cannot use tiny"),
        ({"splits": 2, "folds": 3}, "not both"),
        ({"test_fraction": 1}, "less than 1"),
        ({"group_by": "("}, "not a regular expression"),
    ],
)
def test_mistakes_are_refused_with_the_choices(flags, message):
    with pytest.raises(UsageError, match=message):
        recipe(**flags)


def test_an_own_features_key_follows_its_source_and_constants():
    def scaled(gain):
        def brightness(image):
            return [gain * image.grey.mean()]

        return brightness

    def brightness(image):
        return [image.grey.max()]

    versions = [from_function(function).version for function in (scaled(1), scaled(1), scaled(2), brightness)]
    assert versions[0] == versions[1]
    assert len(set(versions)) == 3
