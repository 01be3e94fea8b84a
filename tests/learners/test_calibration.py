import numpy as np
import pytest

from matrec_dist import metrics
from matrec_dist.learners.calibration import fit_temperature, softmax


def test_calibration_recovers_a_temperature_and_never_claims_certainty():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, 4))
    y = (2.5 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    temperature, _ = fit_temperature(scores, y)
    probabilities = softmax(scores, temperature)
    assert temperature == pytest.approx(0.4, rel=0.06)
    assert metrics.calibration_error(probabilities.max(axis=1), probabilities.argmax(axis=1) == y) < 0.02
    assert softmax(np.eye(3), fit_temperature(np.eye(3)[[0, 1, 2] * 4], np.array([0, 1, 2] * 4))[0]).max() < 0.95
