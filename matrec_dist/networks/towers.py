"""Texts to vectors, for `retrieval.analysts`."""

from collections.abc import Sequence

import numpy as np

from matrec_dist.networks import text, weights


def embed_texts(network: str, checksum: str, texts: Sequence[str]) -> np.ndarray:
    return text.TextTower(weights.find(network, checksum, also=text.TOKENIZER), "float32").embed(texts)
