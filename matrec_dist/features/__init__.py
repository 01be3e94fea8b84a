"""Images to descriptors. Arrays in, arrays out."""

from matrec_dist.features import bank, curvature, jet, luminance, network, patches, sift, strips, tiny
from matrec_dist.features.feature import Feature

FEATURES = {
    "color": Feature(patches.color, words=150),
    "jet": Feature(jet.jet),
    "sift": Feature(sift.sift, words=250),
    "micro-jet": Feature(jet.micro_jet),
    "micro-sift": Feature(sift.micro_sift, words=250),
    "curvature": Feature(curvature.curvature, words=100),
    "edge-slice": Feature(strips.edge_slice),
    "edge-ribbon": Feature(strips.edge_ribbon),
    "lab": Feature(patches.lab, words=150),
    "patch": Feature(patches.patch),
    "stf": Feature(patches.stf, encoding="textons"),
    "filter-bank": Feature(bank.filter_bank),
    "tiny": Feature(tiny.tiny, encoding="mean"),
    "luminance": Feature(luminance.luminance, encoding="standard"),
    "deep": Feature(network.deep, encoding="mean", batch=8, **network.HOOKS),
    "deep-tokens": Feature(network.deep_tokens, batch=4, **network.HOOKS),
}
