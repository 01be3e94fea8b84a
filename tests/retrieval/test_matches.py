import numpy as np

from matrec_dist.retrieval.catalogue import Catalogue, packed_texts
from matrec_dist.retrieval.matches import Match, table_rows


def test_a_class_called_unknown_has_a_column_apart_from_the_strangers():
    arrays = {"names": packed_texts(["a.jpg"]), "taken": np.zeros(1, int), "label": np.array([0])}
    arrays["area"] = np.array([[0.5, 0.375, 0.125]])
    [row] = table_rows(Catalogue("", {"materials": ["unknown", "wood"]}, arrays), [Match(0, 1.0, 0)])
    assert (row["share_unknown"], row["share_wood"], row["share_(unknown)"]) == (0.5, 0.375, 0.125)
