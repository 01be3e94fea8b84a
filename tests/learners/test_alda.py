import pytest

from matrec_dist import estimators
from matrec_dist.learners import ALDA, alda
from matrec_dist.learners.base import Block
from tests.learners.documents import corpus


@pytest.mark.parametrize("settings", [{"readout": "bound", "total": 0}, {}, {"word_share": 0}])
def test_alda_classifies_planted_documents(settings):
    (x, y, _), (test, truth, _) = corpus(), corpus(seed=1)
    assert estimators.ALDAClassifier(topics=8, passes=40, **settings).fit(x, y).score(test, truth) > 0.9


def test_alda_learns_its_read_out_from_more_than_its_topics_saw(monkeypatch):
    monkeypatch.setattr(alda, "MOST_DOCUMENTS", 30)
    (x, y, _), model, blocks = corpus(300), ALDA(topics=8), [Block(60, "counts")]
    assert (model.class_scores(model.learn(x, y, blocks, 0), x, blocks).argmax(axis=1) == y).mean() > 0.9
