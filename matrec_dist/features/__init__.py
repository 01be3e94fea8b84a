"""Images to descriptors. Arrays in, arrays out."""

from matrec_dist.features import network
from matrec_dist.features.curvature import curvature
from matrec_dist.features.feature import Feature
from matrec_dist.features.jet import jet, micro_jet
from matrec_dist.features.luminance import luminance
from matrec_dist.features.patches import color, lab, patch, stf
from matrec_dist.features.sift import micro_sift, sift
from matrec_dist.features.strips import edge_ribbon, edge_slice
from matrec_dist.features.tiny import tiny

FEATURES = {
    "color": Feature(color, words=150),
    "jet": Feature(jet),
    "sift": Feature(sift, words=250),
    "micro-jet": Feature(micro_jet),
    "micro-sift": Feature(micro_sift, words=250),
    "curvature": Feature(curvature, words=100),
    "edge-slice": Feature(edge_slice),
    "edge-ribbon": Feature(edge_ribbon),
    "lab": Feature(lab, words=150),
    "patch": Feature(patch),
    "stf": Feature(stf, encoding="textons"),
    "tiny": Feature(tiny, encoding="mean"),
    "luminance": Feature(luminance, encoding="standard"),
    "deep": Feature(network.deep, encoding="mean", batch=8, pin=network.pin, memory=network.memory),
    "deep-tokens": Feature(network.deep_tokens, batch=4, pin=network.pin, memory=network.memory),
}
