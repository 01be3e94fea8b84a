"""What SigLIP, DINOv2 and ViT have in common, a stack of transformer blocks, and what each calls its tensors."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from matrec_dist.errors import MatrecError
from matrec_dist.networks.weights import Network


class Names(NamedTuple):
    """Of a tower's tensors. Those from ``attention_norm`` on lie inside each numbered ``block``."""

    patches: str
    positions: str
    final_norm: str
    block: str
    attention_norm: str
    query_key_value: tuple[str, str, str]
    attention_output: str
    mlp_norm: str
    mlp: tuple[str, str]


SIGLIP = Names(
    patches="embeddings.patch_embedding",
    positions="embeddings.position_embedding.weight",
    final_norm="post_layernorm",
    block="encoder.layers",
    attention_norm="layer_norm1",
    query_key_value=("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    attention_output="self_attn.out_proj",
    mlp_norm="layer_norm2",
    mlp=("mlp.fc1", "mlp.fc2"),
)
VIT = Names(
    patches="embeddings.patch_embeddings.projection",
    positions="embeddings.position_embeddings",
    final_norm="layernorm",
    block="encoder.layer",
    attention_norm="layernorm_before",
    query_key_value=("attention.attention.query", "attention.attention.key", "attention.attention.value"),
    attention_output="attention.output.dense",
    mlp_norm="layernorm_after",
    mlp=("intermediate.dense", "output.dense"),
)
DINOV2 = VIT._replace(attention_norm="norm1", mlp_norm="norm2", mlp=("mlp.fc1", "mlp.fc2"))
DINOV2_SWIGLU = DINOV2._replace(mlp=("mlp.weights_in", "mlp.weights_out"))

#: A config.json leaves out the settings that equal its family's defaults.
COMMON = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "image_size": 224, "patch_size": 16}
DEFAULTS: dict[str, dict[str, Any]] = {
    "siglip": COMMON | {"hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6},
    "dinov2": COMMON | {"hidden_act": "gelu", "layer_norm_eps": 1e-6, "patch_size": 14},
    "vit": COMMON | {"hidden_act": "gelu", "layer_norm_eps": 1e-12},
}
ACTIVATIONS = ("gelu", "gelu_pytorch_tanh", "swiglu")
DINOV2_SIDE = 224  # it is stored with positions for 518 pixels, but was trained mostly at this size


class Affine(NamedTuple):
    """A linear layer, whose weight is ``(outputs, inputs)``, or a normalisation's gain and offset."""

    weight: np.ndarray
    bias: np.ndarray


@dataclass(frozen=True)
class Architecture:
    """One tower of a network: its shape, and its tensors by their names within it."""

    network: Network
    family: str
    prefix: str
    names: Names
    width: int
    depth: int
    heads: int
    activation: str
    epsilon: float
    patch: int  #: a patch's side in pixels
    side: int  #: the usual input's side in pixels

    def cells(self, side: int) -> int:
        """The patches along ``side`` pixels; for 0, along the usual side."""
        return max(1, (side or self.side) // self.patch)

    def has(self, name: str) -> bool:
        return self.prefix + name in self.network.tensor_files

    def tensor(self, name: str) -> np.ndarray:
        return self.network.tensor(self.prefix + name)

    def layer(self, name: str) -> Affine:
        weight = self.tensor(f"{name}.weight")
        bias = self.tensor(f"{name}.bias") if self.has(f"{name}.bias") else np.zeros(len(weight), np.float32)
        return Affine(weight, bias)

    def positions(self) -> np.ndarray:
        """``(tokens, width)`` position embeddings, the class token's first if there is one."""
        return self.tensor(self.names.positions).reshape(-1, self.width)


def image_architecture(network: Network) -> Architecture:
    """The tower that reads images. A classifier's checkpoint holds it under a prefix."""
    family = network.config["model_type"].partition("_")[0]
    config = network.config.get("vision_config", network.config)
    names = {"siglip": SIGLIP, "dinov2": DINOV2, "vit": VIT}[family]
    if config.get("use_swiglu_ffn"):
        names, config = DINOV2_SWIGLU, config | {"hidden_act": "swiglu"}
    if family == "dinov2":
        config = config | {"image_size": DINOV2_SIDE}
    first = f"{names.patches}.weight"
    prefixes = [name.removesuffix(first) for name in network.tensor_files if name.endswith(first)]
    return _architecture(network, family, prefixes[0] if prefixes else "", names, config)


def text_architecture(network: Network) -> Architecture:
    """SigLIP's tower that reads text."""
    names = SIGLIP._replace(final_norm="final_layer_norm")
    return _architecture(network, "siglip", "text_model.", names, network.config["text_config"])


def _architecture(network: Network, family: str, prefix: str, names: Names, config: dict[str, Any]) -> Architecture:
    config = DEFAULTS[family] | config
    if config["hidden_act"] not in ACTIVATIONS:
        raise MatrecError(f"the network in {network.folder} uses {config['hidden_act']}, and matrec runs only GELU")
    return Architecture(
        network=network,
        family=family,
        prefix=prefix,
        names=names,
        width=config["hidden_size"],
        depth=config["num_hidden_layers"],
        heads=config["num_attention_heads"],
        activation=config["hidden_act"],
        epsilon=config["layer_norm_eps"],
        patch=config["patch_size"],
        side=config["image_size"],
    )
