"""The settings that turn stored values into a picture. A model keeps the ones that it was trained with."""

from collections.abc import Sequence
from typing import Annotated

from annotated_types import Interval, Len
from pydantic import AfterValidator, BaseModel, ConfigDict, FiniteFloat

from matrec_dist.data.rasters import MAX_BANDS

#: 1 chose white by steps from each picture's highest value, and knew no nodata, channel stacks or range tags.
VERSION = 2
Bands = Annotated[tuple[Annotated[int, Interval(ge=1, le=MAX_BANDS)], ...], Len(0, 3)]
_OWN_RANGE = (
    "some pictures have more than 8 bits, and neither they nor the model state their range, so each is scaled by "
    "its own brightness; --set range=BLACK,WHITE decides"
)
_OLD_READER = (
    "this model predates recorded ranges, so pictures of more than 8 bits are read as they were then, and their "
    "brightness hangs on their highest value; train it again, or give --set range=BLACK,WHITE"
)
_SPARE_BANDS = "some pictures have more bands than are shown, and the first are used; --set bands=3,2,1 picks others"


def rising(values: tuple[float, ...]) -> tuple[float, ...]:
    """Check a range, unless it is empty."""
    if values and not (len(values) == 2 and values[0] < values[1]):
        raise ValueError("it should be the values for black and for white, as in 0,4095")
    return values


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

    version: Annotated[int, Interval(ge=1)] = VERSION
    bands: Bands = ()
    range: Annotated[tuple[FiniteFloat, FiniteFloat], AfterValidator(rising)] | None = None
    range_given: bool = False

    def notes(self, *, own_range: bool, spare_bands: bool, out_of_range: bool) -> tuple[str, ...]:
        """What to tell the user if some pictures' ranges or bands were left to chance, or the range does not fit."""
        notes = [_SPARE_BANDS] if spare_bands else []
        if own_range:
            notes.append(_OLD_READER if self.version == 1 else _OWN_RANGE)
        if out_of_range and self.range and not self.range_given:
            black, white = self.range
            notes.append(
                f"some pictures lie far outside the model's range of {black:g} to {white:g}, and come out nearly white "
                "or black; if they are on another scale, give theirs with --set range=BLACK,WHITE"
            )
        return tuple(notes)

    def overridden(self, bands: Sequence[int], range: Sequence[float]) -> "Reader":
        """The same, with whichever of these settings the user gave."""
        given = {"range": tuple(range), "range_given": True} if range else {}
        return Reader.model_validate(self.model_dump() | {"bands": tuple(bands) or self.bands} | given)


DEFAULT_READER = Reader()
