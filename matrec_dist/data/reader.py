"""The settings that turn stored values into a picture. A model keeps the ones that it was trained with."""

from typing import Annotated

from annotated_types import Interval, Len
from pydantic import BaseModel, ConfigDict, FiniteFloat, field_validator

from matrec_dist.data.rasters import MAX_BANDS, Range

#: 1 chose white by steps from each picture's highest value, and knew no nodata, channel stacks or range tags.
VERSION = 2


class Reader(BaseModel):
    """How photos are read.

    Attributes
    ----------
    version
        Of the rules. An older model goes on being read by its own.
    bands
        From 1: the band to show as grey, or those to show as red, green and blue. Empty lets each file say.
    range
        The values for black and white in pictures of more than 8 bits.
    range_given
        The user set the range, so that it holds even for files that state their own.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Annotated[int, Interval(ge=1, le=VERSION)] = VERSION
    bands: Annotated[tuple[Annotated[int, Interval(ge=1, le=MAX_BANDS)], ...], Len(0, 3)] = ()
    range: tuple[FiniteFloat, FiniteFloat] | None = None
    range_given: bool = False

    @field_validator("range")
    @classmethod
    def _rising(cls, value: Range | None) -> Range | None:
        if value and value[0] >= value[1]:
            raise ValueError("black must be below white, as in 0,4095")
        return value


DEFAULT_READER = Reader()
