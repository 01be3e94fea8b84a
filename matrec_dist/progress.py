"""How work tells its caller where it stands."""

import time


class Progress:
    """Hears nothing. Subclass it to watch a run; every call comes from the thread that started the run."""

    def advance(self, stage: str, done: int, total: int) -> None:
        """``done`` of the stage's ``total`` photos or tasks are finished. Stored work is not counted."""

    def note(self, text: str) -> None:
        """Something that the user should read."""

    def best(self, features: list[str], accuracy: float) -> None:
        """The search has a new best set, with this validation accuracy."""


class Pace:
    """A stage's seconds left, from its rate since the first results, which also waited for the workers to start."""

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None

    def seconds_left(self, done: int, total: int) -> int | None:
        now = time.monotonic()
        self._first = (self._first or (now, done)) if done else None
        if not self._first or done < 3 * self._first[1]:  # several workers' first results come all at once
            return None
        return round((now - self._first[0]) * (total - done) / (done - self._first[1]))
