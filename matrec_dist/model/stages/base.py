"""What every stage provides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from matrec_dist.encoding.base import Arrays
from matrec_dist.model.description import Description
from matrec_dist.model.evidence import Evidence


@dataclass
class Stage:
    """One fitted step of a model.

    Parameters
    ----------
    description
        The model's classes and settings.
    arrays
        All that this step has learned.
    """

    description: Description
    arrays: Arrays

    name: ClassVar[str]  #: in the model file
    version: ClassVar[int] = 1  #: raise it when the arrays' meaning changes, and migrate the old ones
    reads_pixels: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.prepare()

    def prepare(self) -> None:
        """Unpack the arrays, and raise `ValueError` or `LookupError` if they do not fit together."""

    def apply(self, batch: Sequence[Evidence]) -> None:
        """Add this step's findings to each photo's evidence. The batch is never empty."""
        raise NotImplementedError
