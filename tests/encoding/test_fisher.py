import numpy as np
from skimage.feature import fisher_vector
from sklearn.mixture import GaussianMixture

from matrec_dist.encoding.fisher import Mixture


def test_fisher_vectors_equal_scikit_images():
    values = np.random.default_rng(0).normal(size=(1500, 6)).astype(np.float32)
    fitted = GaussianMixture(5, covariance_type="diag", random_state=0).fit(values)
    expected = fisher_vector(values[:700] + 0.2, fitted, improved=True)[5:]  # without the weights' gradient
    ours = Mixture(fitted.weights_, fitted.means_, fitted.covariances_).fisher_vector(values[:700] + 0.2)
    np.testing.assert_allclose(ours[:30], expected[:30] / np.linalg.norm(expected), atol=3e-3)
    np.testing.assert_allclose(abs(ours[30:]), abs(expected[30:]) / np.linalg.norm(expected), atol=3e-3)
