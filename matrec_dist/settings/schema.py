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

    #: Decides every random choice.
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    #: The share of photos to test on.
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    #: How many random splits to repeat the run on.
    splits: Annotated[int, Field(ge=1, le=1000)] = 1
    #: Test every photo once: in this many folds, or with ``groups`` by leaving out each group. 0 is no folds.
    folds: Annotated[int | str, Field(union_mode="left_to_right"), AfterValidator(_folds)] = 0
    #: The text that this regular expression matches in a path names its group; ``none`` turns groups off.
    group_by: Annotated[str, AfterValidator(_pattern)] = ""
    #: Whether to respect a split that the data set gives.
    given_split: bool = True
    #: For segmenters, the class of whatever no shape or mask covers.
    background: str = ""
    #: After testing, learn the saved classifier from all the photos. The dictionaries stay.
    refit: bool = False
    #: The folds of training photos that candidates are judged in; 1 is the paper's single 3:2 hold-out.
    validation_folds: Annotated[int, Field(ge=1, le=100)] = 3
    #: The most training photos that candidates are judged on. The winner learns from all.
    validation_images: Annotated[int, Field(ge=10)] = 4000
    #: What ranks candidates. Accuracy is the mean over the classes.
    criterion: Literal["accuracy", "log-loss"] = "accuracy"
    #: The standard errors by which a feature must lower the log loss for a search to keep it. 0 asks for no test.
    least_gain: Annotated[float, Field(ge=0, le=100)] = 0.0
    #: Until a search has this many features, it keeps any that helps, whatever `least_gain` is.
    free_features: Annotated[int, Field(ge=1)] = 1


class Method(BaseModel):
    """What a recipe is made of. The points of a sweep may differ in it."""

    model_config = STRICT

    #: Built-in features, installed ones, or sections that name a ``feature``.
    features: Annotated[list[str], BeforeValidator(as_list), Field(min_length=1)]
    #: A classifier or a segmenter.
    classifier: str
    #: The longer side that photos are reduced to, which the model keeps. For ``heads``, 8192 is no limit.
    size: Size = USUAL_SIZE
    #: The descriptors that each dictionary is learned from; at least 15 for each word are taken.
    samples: Annotated[int, Field(ge=100, le=2_000_000)] = 50_000
    #: The photos that those come from.
    sample_images: Annotated[int, Field(ge=1, le=20_000)] = 250


class BranchSettings(BaseModel):
    """What any feature's section may hold, beside the feature's and the encoding's own settings."""

    model_config = STRICT

    #: The feature's name, where the section has a name of its own.
    feature: str
    #: By default, the feature's usual one if the classifier takes it.
    encoding: str = ""
    #: The sizes of the image that descriptors are taken at, as fractions.
    scales: Annotated[Scales, BeforeValidator(as_list)] = [1.0]
    #: How much it counts beside the other features.
    weight: Weight = 1.0
