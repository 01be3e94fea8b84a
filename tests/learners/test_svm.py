import numpy as np
import pytest
from sklearn.svm import LinearSVC

from matrec_dist.learners import SVM, svm
from matrec_dist.learners.base import Block, proportions
from tests.learners.documents import corpus


def test_the_linear_svm_equals_liblinear():
    x, y, _ = corpus()
    blocks, centred = [Block(60, "counts")], np.sqrt(proportions(x)) - np.sqrt(proportions(x)).mean(axis=0)
    expected = LinearSVC(C=3, tol=1e-6).fit(centred, y).decision_function(centred)
    np.testing.assert_allclose(SVM().class_scores(SVM().learn(x, y, blocks, 0), x, blocks), expected, atol=0.03)


@pytest.mark.parametrize("kernel", ["linear", "intersection", "chi2"])
def test_streamed_fitting_agrees_with_the_exact_kernel_and_reads_only_blocks(kernel, monkeypatch):
    (x, y, _), (test, _, _), model, blocks = corpus(3000), corpus(300, 1), SVM(kernel), [Block(60, "counts")]
    exact = model.class_scores(model.learn(x, y, blocks, 0), test, blocks)

    class Lazy:
        shape = x.shape

        def __getitem__(self, indices):
            assert len(indices) <= 1024
            return x[indices]

    monkeypatch.setattr(svm, "EXACT_IMAGES", 100)
    state = model.learn(Lazy(), y, blocks, 0)
    assert set(state) == {"weights", "bias"}
    assert (model.class_scores(state, test, blocks).argmax(axis=1) == exact.argmax(axis=1)).mean() > 0.97
