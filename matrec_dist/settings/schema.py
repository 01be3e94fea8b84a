"""The settings that belong to a run as a whole."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from matrec_dist.data.photos import USUAL_SIZE
from matrec_dist.data.reader import Bands, rising
from matrec_dist.settings.options import STRICT, as_list
from matrec_dist.settings.recipe import Scales, Size, Weight


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"not a regular expression ({error})") from None
    return text


def _folds(value: int | str) -> int | str:
    if value != "groups" and not (isinstance(value, int) and (value == 0 or 2 <= value <= 1000)):
        raise ValueError("it should be from 2 to 1000, or groups")
    return value


class Reading(BaseModel):
    """How scientific images are read. Unlike any other settings, these can also be given to a trained model."""

    model_config = STRICT

    #: From 1: the band to show as grey, or those to show as red, green and blue.
    bands: Annotated[Bands, BeforeValidator(as_list)] = ()
    #: The values for black and white in pictures of more than 8 bits.
    range: Annotated[tuple[float, ...], BeforeValidator(as_list), AfterValidator(rising)] = ()


class Protocol(Reading):
    """How photos are read and split, and candidates judged. All points of a sweep share it."""

    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    splits: Annotated[int, Field(ge=1, le=1000)] = 1
    folds: Annotated[int | str, Field(union_mode="left_to_right"), AfterValidator(_folds)] = 0
    group_by: Annotated[str, AfterValidator(_pattern)] = ""
    given_split: bool = True
    background: str = ""  #: for segmentation, the class of whatever no shape or mask covers
    refit: bool = False
    validation_folds: Annotated[int, Field(ge=1, le=100)] = 3  #: 1 is the paper's single 3:2 hold-out
    validation_images: Annotated[int, Field(ge=10)] = 4000
    criterion: Literal["accuracy", "log-loss"] = "accuracy"
    #: The standard errors by which a feature must lower the log loss for a search to keep it. 0 asks for no test.
    least_gain: Annotated[float, Field(ge=0, le=100)] = 0.0


class Method(BaseModel):
    """What a recipe is made of. The points of a sweep may differ in it."""

    model_config = STRICT

    features: Annotated[list[str], BeforeValidator(as_list), Field(min_length=1)]
    classifier: str
    size: Size = USUAL_SIZE
    samples: Annotated[int, Field(ge=100, le=2_000_000)] = 50_000
    sample_images: Annotated[int, Field(ge=1, le=20_000)] = 250


class BranchSettings(BaseModel):
    """What any feature's section may hold, beside the feature's and the encoding's own settings."""

    model_config = STRICT

    feature: str
    encoding: str = ""
    scales: Annotated[Scales, BeforeValidator(as_list)] = [1.0]
    weight: Weight = 1.0
