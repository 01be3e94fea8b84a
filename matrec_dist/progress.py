"""How work tells its caller where it stands."""

import time


class Progress:
    """A listener that ignores everything. Subclass it to watch a run.

    Every call comes from the thread that started the run.
    """

    def advance(self, stage: str, done: int, total: int) -> None:
        """Called when a stage starts, and whenever more of it is finished.

        Parameters
        ----------
        stage : str
            Such as ``"scanning"`` or ``"encoding"``.
        done, total : int
            Photos or tasks. Work that the store already holds is not counted.
        """

    def note(self, text: str) -> None:
        """Called with something that the user should read.

        Parameters
        ----------
        text : str
        """

    def best(self, features: list[str], accuracy: float) -> None:
        """Called when the search has a new best set of features.

        Parameters
        ----------
        features : list of str
        accuracy : float
            On the validation photos.
        """


class Pace:
    """Estimates the time that a stage has left.

    The rate is taken since the first results, which also waited for the workers to start.
    """

    def __init__(self) -> None:
        self._first_time = 0.0
        self._first_done = 0

    def seconds_left(self, done: int, total: int) -> int | None:
        """Record a stage's progress, and estimate the rest.

        Parameters
        ----------
        done, total : int
            As in `Progress.advance`. Zero done starts a new stage.

        Returns
        -------
        int or None
            None until the rate is known.
        """
        now = time.monotonic()
        if done == 0 or self._first_done == 0:
            self._first_time, self._first_done = now, done
            return None
        if done < 3 * self._first_done:  # several workers' first results come all at once
            return None
        return round((now - self._first_time) * (total - done) / (done - self._first_done))
