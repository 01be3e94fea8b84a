"""Where rows lie in the store's tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, overload

import numpy as np

ABSENT = -1


class RowAddress(NamedTuple):
    """Where one row of a table lies."""

    segment: str  #: relative to the store
    row: int


@dataclass(frozen=True, eq=False)
class Places(Sequence[RowAddress]):
    """The addresses of many rows, as one array. An array of positions or a slice picks some of them."""

    segments: Sequence[str]
    layout: np.ndarray  #: ``(rows, 2)`` int32: the number of each one's segment, or `ABSENT`, and its row there

    @staticmethod
    def of(addresses: Sequence[tuple[str, int]]) -> "Places":
        """The same addresses in this form."""
        if isinstance(addresses, Places):
            return addresses
        numbers: dict[str, int] = {}
        layout = np.empty((len(addresses), 2), np.int32)
        layout[:, 0] = [numbers.setdefault(segment, len(numbers)) for segment, _ in addresses]
        layout[:, 1] = [row for _, row in addresses]
        return Places(list(numbers), layout)

    @staticmethod
    def absent(count: int) -> "Places":
        """Rows of which none is stored."""
        return Places([], np.full((count, 2), ABSENT, np.int32))

    @property
    def present(self) -> np.ndarray:
        """Which of the rows are stored."""
        return self.layout[:, 0] != ABSENT

    def __len__(self) -> int:
        return len(self.layout)

    @overload
    def __getitem__(self, index: int) -> RowAddress: ...
    @overload
    def __getitem__(self, index: slice | np.ndarray) -> "Places": ...
    def __getitem__(self, index: int | slice | np.ndarray) -> "RowAddress | Places":
        """Some rows name only the segments that they lie in, so that a task carries no others."""
        layout = self.layout[index].copy()
        if not isinstance(index, slice | np.ndarray):
            assert layout[0] != ABSENT
            return RowAddress(self.segments[layout[0]], int(layout[1]))
        present = layout[:, 0] != ABSENT
        used, layout[present, 0] = np.unique(layout[present, 0], return_inverse=True)
        return Places([self.segments[number] for number in used.tolist()], layout)

    def updated(self, positions: np.ndarray, others: "Places") -> "Places":
        """These rows, with the ``others`` at those positions."""
        layout = self.layout.copy()
        layout[positions] = others.layout
        layout[positions[others.present], 0] += len(self.segments)
        return Places([*self.segments, *others.segments], layout)

    def by_segment(self) -> Iterator[tuple[str, np.ndarray]]:
        """Each segment that is used, and the positions of its rows among these."""
        assert self.present.all()
        order = np.argsort(self.layout[:, 0], kind="stable")
        ends = np.bincount(self.layout[:, 0], minlength=len(self.segments)).cumsum().tolist()
        for segment, start, end in zip(self.segments, [0, *ends], ends, strict=False):
            if end > start:
                yield segment, order[start:end]
