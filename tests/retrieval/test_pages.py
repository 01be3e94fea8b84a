"""The pictures on an index's pages."""

import base64
import io

import numpy as np
from PIL import Image

import matrec_dist
from matrec_dist.retrieval.catalogue import Catalogue
from matrec_dist.retrieval.pages import highlighted
from tests.helpers import class_folders, texture


def test_a_gallery_shows_the_bands_that_the_model_saw(tmp_path):
    class_folders(tmp_path / "data", count=4)
    matrec_dist.train(tmp_path / "data", tmp_path / "run", preset="tiny", bands=[3, 2, 1], workers=1)
    matrec_dist.index(tmp_path / "data/bands", tmp_path / "index", model=tmp_path / "run", tiles=1, workers=1)
    catalogue = Catalogue.open(tmp_path / "index")
    url = highlighted(catalogue, 0, catalogue.number(catalogue.label(0)))
    shown = np.array(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))
    tint = texture("bands", 0).mean(axis=(0, 1))
    np.testing.assert_allclose(np.median(shown, axis=(0, 1)), tint[::-1], atol=20)
