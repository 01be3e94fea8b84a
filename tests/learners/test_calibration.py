import numpy as np
import pytest
from scipy.optimize import minimize_scalar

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


@pytest.mark.parametrize("sureness", [0.3, 3, 30])
def test_the_temperature_has_the_least_log_loss(sureness):
    rng = np.random.default_rng(1)
    scores = rng.normal(size=(400, 2))
    y = (sureness * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    leads = np.where(y, -1, 1) * (scores[:, 0] - scores[:, 1])

    def loss(temperature):  # with the imagined mistake, which goes to the class that scores less
        true_leads = (401 * np.minimum(leads, 0) - abs(leads)) / 402
        return (np.logaddexp(0, -abs(leads) / temperature) - true_leads / temperature).mean()

    best = minimize_scalar(loss, bounds=(1e-3, 100), method="bounded")
    fitted = fit_temperature(scores, y)
    assert (fitted.temperature, fitted.log_loss) == pytest.approx((best.x, best.fun), rel=2e-3)
