import json

import pytest

from matrec_dist.api.default_preset import default_preset


@pytest.mark.parametrize(
    ("config", "flags", "expected"),
    [
        (None, {"seed": 1, "features": None, "network": "some/folder"}, "deep"),
        (None, {"features": "color"}, "materials"),
        (None, {"settings": {"classifier": "nn"}}, "materials"),
        (None, {"settings": {"sift.step": "3"}}, "materials"),
        ({"words": 9}, {}, "materials"),
        ({"preset": "tiny"}, {"words": 9}, None),
    ],
)
def test_the_best_preset_yields_to_a_chosen_method(config, flags, expected, photos, tmp_path):
    assert default_preset(photos, str(tmp_path), config, flags) == expected


def test_the_task_decides_unless_the_run_was_trained_before(photos, mosaics, tmp_path):
    assert default_preset(mosaics, str(tmp_path), None, {}) == "deep-segment"
    for command, expected in ("train", "scenes"), ("search", "deep"):
        (tmp_path / "results.json").write_text(json.dumps({"command": command, "preset": "scenes"}))
        assert default_preset(photos, str(tmp_path), None, {}) == expected
