"""Running a network's image side and text side with transformers."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import transformers

from matrec_dist.errors import MatrecError
from matrec_dist.networks import weights

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
_LOADING = threading.Lock()


def placement(device: str, precision: str) -> tuple[str, Any]:
    """bfloat16 only where the processor multiplies it natively; elsewhere it is several times slower."""
    if device == "cuda" and not torch.cuda.is_available():
        raise MatrecError("--device cuda was asked for, but PyTorch sees no GPU here")
    if device != "cpu" and torch.cuda.is_available():
        device, quick = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        device, quick = "cpu", torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return device, torch.bfloat16 if precision == "bfloat16" or (precision == "auto" and quick) else torch.float32


def free_gpu_bytes() -> int | None:
    return torch.cuda.mem_get_info()[0] if torch.cuda.is_available() else None


def _load(kind: Any, path: Any, dtype: Any) -> Any:
    try:
        model, report = kind.from_pretrained(path, dtype=dtype, use_safetensors=True, output_loading_info=True)
    except Exception as error:
        raise MatrecError(f"the network in {path} does not load: {str(error).splitlines()[0]}") from None
    if missing := [name for name in report["missing_keys"] if "pooler" not in name]:
        raise MatrecError(f"the network in {path} lacks weights such as {missing[0]}")
    return model.eval()


class ImageTower:
    def __init__(self, network: str, checksum: str, device: str, precision: str) -> None:
        path, (self.device, self.dtype) = weights.verified(network, checksum), placement(device, precision)
        self.family = weights.config(path)["model_type"].partition("_")[0]
        kind = transformers.SiglipVisionModel if self.family == "siglip" else transformers.AutoModel
        self.model = _load(kind, path, self.dtype).to(self.device)
        self.patch: int = self.model.config.patch_size
        self.side: int = 224 if self.family == "dinov2" else self.model.config.image_size
        given = weights.config(path, "preprocessor_config.json")
        self.mean, self.std = (
            255 * np.array(given.get(key, [0.5] * 3), np.float32) for key in ("image_mean", "image_std")
        )

    def _forward(self, pixels: np.ndarray) -> Any:
        batch = torch.from_numpy((pixels - self.mean) / self.std).permute(0, 3, 1, 2).to(self.device, self.dtype)
        resized = self.family != "dinov2" and pixels.shape[1:3] != (self.side, self.side)
        return self.model(pixel_values=batch, **({"interpolate_pos_encoding": True} if resized else {}))

    @torch.inference_mode()
    def tokens(self, pixels: np.ndarray) -> np.ndarray:
        """From ``(n, rows, columns, 3)`` uint8 to ``(n, patches, dims)``."""
        count = pixels.shape[1] // self.patch * (pixels.shape[2] // self.patch)
        return self._forward(pixels).last_hidden_state[:, -count:].float().cpu().numpy()

    @torch.inference_mode()
    def pooled(self, pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """A unit vector for each image, from the patches marked ``inside``.

        SigLIP's own attention head pools them, which keeps the vector comparable with texts. Otherwise it is
        their mean, beside the class token.
        """
        output, keep = self._forward(pixels), torch.from_numpy(inside).to(self.device)
        hidden, unit = output.last_hidden_state, torch.nn.functional.normalize
        if self.family != "siglip":
            mean = (hidden[:, -keep.shape[1] :].float() * keep[..., None]).sum(dim=1)
            return unit(torch.cat([unit(hidden[:, 0].float()), unit(mean)], dim=1)).cpu().numpy()
        head, vectors = getattr(self.model, "vision_model", self.model).head, output.pooler_output
        for index in np.flatnonzero(~inside.all(axis=1)):
            vectors[index] = head(hidden[index, keep[index]][None])[0]
        return unit(vectors.float()).cpu().numpy()


_image_tower = lru_cache(maxsize=2)(ImageTower)


def image_tower(network: str, checksum: str, device: str, precision: str) -> ImageTower:
    """One copy for a worker, however many threads and features share it."""
    with _LOADING:
        return _image_tower(network, checksum, device, precision)


def embed_texts(network: str, checksum: str, texts: Sequence[str]) -> np.ndarray:
    """Unit vectors in the space of `ImageTower.pooled`."""
    path = weights.verified(network, checksum)
    model = _load(transformers.SiglipTextModel, path, torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(path)
    length = model.config.max_position_embeddings
    ids = tokenizer([text.lower() for text in texts], padding="max_length", max_length=length, truncation=True)
    with torch.inference_mode():
        pooled = model(input_ids=torch.tensor(ids["input_ids"])).pooler_output
        return torch.nn.functional.normalize(pooled).numpy()
