"""All that a model holds besides its arrays."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from matrec_dist.data.reader import DEFAULT_READER, Reader
from matrec_dist.settings.options import STRICT
from matrec_dist.settings.recipe import Recipe

TaskName = Literal["label", "labels", "pixels"]
StoreKey = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
Colour = Annotated[int, Field(ge=-1, lt=2**24)]


class Description(BaseModel):
    """A model's task, classes and settings."""

    model_config = STRICT

    task: TaskName
    classes: Annotated[list[str], Field(min_length=1)]
    recipe: Recipe
    reader: Reader = DEFAULT_READER  #: how its photos were read, and so how all others are
    refit: bool = False  #: whether it learned from all the photos, after testing
    columns: list[StoreKey] = []  #: each branch's dictionary in the store, by which a later run reuses its vectors
    colours: list[Colour] = []  #: a segmenter's legend, as 0xRRGGBB; -1 where it gave none
    background: Annotated[int, Field(ge=0, lt=255)] | None = None  #: the class that surrounds a segmenter's others
