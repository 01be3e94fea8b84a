"""Descriptors to vectors. Arrays in, arrays out."""

from matrec_dist.encoding.base import Encoding
from matrec_dist.encoding.direct import DescriptorSet, Mean, Standard
from matrec_dist.encoding.fisher import Fisher
from matrec_dist.encoding.histogram import Histogram, Pyramid
from matrec_dist.encoding.textons import Textons

ENCODINGS: dict[str, type[Encoding]] = {
    "histogram": Histogram,
    "pyramid": Pyramid,
    "fisher": Fisher,
    "textons": Textons,
    "mean": Mean,
    "standard": Standard,
    "descriptors": DescriptorSet,
}
