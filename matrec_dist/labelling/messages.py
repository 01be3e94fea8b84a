"""What the page asks and what it is told. Photos go by their place in the session's list, their ``id``."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, Field

#: ``start`` is ``review`` where a model disputes labels, and otherwise ``next``.
View = Literal["start", "next", "review", "test", "labelled", "likely", "similar", "search"]
PhotoId = Annotated[int, Field(ge=0)]
Text = Annotated[str, Field(max_length=1000)]


class ScreenRequest(BaseModel):
    """Asks for the next screenful of a view."""

    kind: View
    text: Text = ""  #: a class for ``labelled`` and ``likely``; the words for ``search``
    photo: PhotoId = 0  #: for ``similar``
    passed: list[PhotoId] = []  #: photos not to show again


class StateRequest(BaseModel):
    """Asks what is on disk. Every change is answered in the same way."""

    shown: list[PhotoId] = []  #: the photos on the page, whose entries the answer repeats


class Change(BaseModel):
    """One photo's new labels."""

    id: PhotoId
    was: list[Text]  #: the labels that the page showed
    labels: list[Text]


class LabelRequest(StateRequest):
    """Labels photos, takes their labels away, or sets them aside."""

    changes: list[Change]
    view: View = "next"
    aside: bool = False
    create: bool = False  #: the labels were typed, and may be new classes


class ClassRequest(StateRequest):
    """Adds a class."""

    name: Text


class RenameRequest(ClassRequest):
    """Renames or merges a class; or, to no name, removes an unused one."""

    to: Text


class UndoRequest(StateRequest):
    """Takes back the action with this id."""

    action: Text


@dataclass(frozen=True)
class Saved:
    """What is on disk about a photo."""

    id: int
    labels: tuple[str, ...]
    aside: bool
    checked: bool


@dataclass(frozen=True)
class Tile(Saved):
    """A photo on the page."""

    name: str
    suggested: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class ClassCount:
    """A class, and how many photos have it."""

    name: str
    count: int


@dataclass(frozen=True)
class Accuracy:
    """The model's share of right answers on ``count`` photos that were drawn at random."""

    share: float
    low: float  #: the ends of the 95% interval
    high: float
    count: int


@dataclass(frozen=True)
class Undoable:
    """The latest action."""

    id: str
    text: str


@dataclass(frozen=True)
class State:
    """What the side panel shows."""

    classes: list[ClassCount]
    total: int
    ready: int  #: photos that have vectors, or have turned out unreadable
    unreadable: int
    labelled: int
    aside: int
    left: int
    unsure: int | None  #: of those left
    to_review: int
    accuracy: Accuracy | None
    undo: Undoable | None
    can_search: bool
    working: bool
    failure: str  #: why vectors stopped coming
    command: str


@dataclass(frozen=True)
class Screen:
    """A screenful, and the view that it is of."""

    kind: View
    photos: list[Tile]
    state: State


@dataclass(frozen=True)
class Receipt:
    """The answer to a change, given once it is on disk."""

    photos: list[Saved]
    state: State
    message: str = ""
    warning: str = ""
    undone: tuple[int, ...] = ()
