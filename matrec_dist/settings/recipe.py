"""A recipe: one or more (feature, encoding) branches and a classifier, with every setting spelled out."""

from functools import cached_property
from typing import Annotated

from pydantic import BaseModel, Field

from matrec_dist.aliases import Json, Setting
from matrec_dist.data.photos import READER_VERSION
from matrec_dist.encoding import ENCODINGS
from matrec_dist.encoding.base import Encoding
from matrec_dist.features.feature import Feature
from matrec_dist.files import digest
from matrec_dist.learners import CLASSIFIERS, SEGMENTERS
from matrec_dist.learners.base import Classifier
from matrec_dist.learners.segmenter import Segmenter
from matrec_dist.settings.options import STRICT

LARGEST_SIZE = 8192  #: which pixel heads take for no limit
Size = Annotated[int, Field(ge=16, le=LARGEST_SIZE)]
Scales = Annotated[list[Annotated[float, Field(ge=0.01, le=2)]], Field(min_length=1, max_length=12)]
Weight = Annotated[float, Field(gt=0, le=1000)]
PLACEMENT = ("network", "device")  # where a network is found and run; its ``weights`` say which it is
LEARNERS: dict[str, type[Classifier] | type[Segmenter]] = {**CLASSIFIERS, **SEGMENTERS}


class Branch(BaseModel):
    """A feature and its encoding, which together give each photo one vector."""

    model_config = STRICT

    name: str
    feature: str
    version: int | str
    options: Json
    size: Size
    scales: Scales
    encoding: str
    encoding_options: Json
    samples: int
    sample_images: int
    weight: Weight
    code: Annotated[Setting, Field(exclude=True, repr=False)] = None  #: the `Feature`; never saved

    @property
    def extractor(self) -> Feature:
        """The feature's code."""
        return self.code

    @property
    def coder(self) -> Encoding:
        """The encoding, with its settings."""
        return ENCODINGS[self.encoding](**self.encoding_options)

    @property
    def words(self) -> int:
        """The size of its dictionary; 0 if it has none."""
        return self.encoding_options.get("words", 0)

    @cached_property
    def descriptor_key(self) -> str:
        """Everything but the photo that decides the descriptors."""
        ignored = PLACEMENT if "weights" in self.options else ()
        options = {name: value for name, value in self.options.items() if name not in ignored}
        return digest(READER_VERSION, self.feature, self.version, options, self.size, self.scales)

    @cached_property
    def key(self) -> str:
        """Everything but the photos and the seed that decides the vectors."""
        encoding = [self.encoding, self.coder.version, self.encoding_options]
        return digest(self.descriptor_key, encoding, self.coder.fitted and [self.samples, self.sample_images])


class Recipe(BaseModel):
    """Branches, and the classifier or segmenter that reads them."""

    model_config = STRICT

    branches: Annotated[list[Branch], Field(min_length=1)]
    classifier: str
    options: Json

    @property
    def learner(self) -> Classifier:
        """The classifier, with its settings."""
        return CLASSIFIERS[self.classifier](**self.options)

    @property
    def segments(self) -> bool:
        """Whether it labels pixels."""
        return self.classifier in SEGMENTERS

    @property
    def segmenter(self) -> Segmenter:
        """The segmenter, with its settings."""
        return SEGMENTERS[self.classifier](**self.options)

    @property
    def key(self) -> str:
        return digest([[branch.key, branch.weight] for branch in self.branches], self.classifier, self.options)

    @property
    def features(self) -> list[str]:
        """The branches' names."""
        return [branch.name for branch in self.branches]

    @property
    def size(self) -> int:
        """The working size, which all the branches share."""
        return self.branches[0].size

    def with_branches(self, branches: list[Branch]) -> "Recipe":
        """The same classifier on other features."""
        return self.model_copy(update={"branches": branches})
