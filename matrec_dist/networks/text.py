"""Phrases to vectors, by SigLIP's text tower."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from matrec_dist.errors import UsageError
from matrec_dist.networks import cache, images, runtime, weights
from matrec_dist.networks.architecture import text_architecture

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

TEMPLATES = ("a photo of {}.", "a close-up photo of {}.", "a photo of something made of {}.", "{} texture.")
TOKENIZER = ("tokenizer.json", "tokenizer_config.json")
TOKEN_TABLE = "text_model.embeddings.token_embedding.weight"


class TextTower:
    """A network for texts, which loads when it is first used."""

    def __init__(self, network: weights.Network, precision: str) -> None:
        self.network, self.precision = network, precision
        self.architecture = text_architecture(network)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """``(texts, dims)`` unit vectors. Only the rows of the token table that they use are read."""
        images.unload_towers()  # so that a worker holds one tower at a time; they load again in a moment
        used, places = np.unique(self._token_ids([text.lower() for text in texts]), return_inverse=True)
        embeddings = self.network.tensor(TOKEN_TABLE, rows=used.tolist())[places]
        return self._session.run(["pooled"], {"embeddings": embeddings})[0]

    @cached_property
    def _session(self) -> "InferenceSession":
        return runtime.open_session(self.architecture, "text", self.precision, "cpu", runtime.allowed_threads())

    def _token_ids(self, texts: Sequence[str]) -> np.ndarray:
        """SigLIP was trained on texts padded to one length, and reads its answer from the last token."""
        from matrec_dist.networks.vocabulary import tokenizer_for

        tokenizer = tokenizer_for(texts, self.network.folder / TOKENIZER[0])
        padding = weights.read_json(self.network.folder / TOKENIZER[1])["pad_token"]
        length = len(self.architecture.positions())
        tokenizer.enable_truncation(length)
        tokenizer.enable_padding(length=length, pad_id=tokenizer.token_to_id(padding), pad_token=padding)
        return np.array([tokenizer.encode(text).ids for text in texts])


def embed_phrases(phrases: Sequence[str], network: str, checksum: str = "", precision: str = "int8") -> np.ndarray:
    """Vectors for phrases such as class names, to compare with photos' pooled vectors.

    Each is the mean direction of the phrase in all the `TEMPLATES`. It is cached, so a phrase is embedded once.

    Parameters
    ----------
    network, checksum
        As for `weights.find`.
    precision
        ``int8`` or ``float32``.

    Returns
    -------
    ndarray
        ``(phrases, dims)`` float32 unit vectors.
    """
    if not weights.find(network, checksum).reads_text:
        raise UsageError(f"{network} has no text side; choose a SigLIP network")
    found = weights.find(network, checksum, also=TOKENIZER)
    tower = TextTower(found, precision)

    def write(phrase: str, folder: Path) -> None:
        total = tower.embed([template.format(phrase) for template in TEMPLATES]).sum(axis=0)
        np.save(folder / "vector.npy", total / np.linalg.norm(total))

    vectors = []
    for phrase in phrases:
        key = repr((runtime.GRAPH_VERSION, found.checksum, precision, TEMPLATES, phrase))
        vectors.append(np.load(cache.entry("phrases", key, partial(write, phrase)) / "vector.npy"))
    return np.stack(vectors)
