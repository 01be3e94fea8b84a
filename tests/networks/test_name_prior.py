import pytest

import matrec_dist
from matrec_dist.learners import names


def test_a_candidate_is_judged_as_the_model_that_it_would_give(network, photos, tmp_path, monkeypatch):
    def log_losses(gain):
        monkeypatch.setattr(names, "best_gain", lambda total_loss: gain)
        options = {"preset": "deep", "network": str(network), "workers": 1}
        [split] = matrec_dist.search(photos, tmp_path / f"run{gain}", **options).results["splits"]
        return split["rounds"][0][0]["validation_log_loss"], split["validation_log_loss"]

    (plain, plain_model), (named, named_model) = log_losses(0), log_losses(64)
    assert (plain, named) == pytest.approx((plain_model, named_model))
    assert named != pytest.approx(plain)
