"""How work tells its caller where it stands."""


class Progress:
    """Hears nothing. Subclass it to watch a run; every call comes from the thread that started the run."""

    def advance(self, stage: str, done: int, total: int) -> None:
        """``done`` of the stage's ``total`` photos or tasks are finished. Stored work is not counted."""

    def note(self, text: str) -> None:
        """Something that the user should read."""

    def best(self, features: list[str], accuracy: float) -> None:
        """The search has a new best set, with this validation accuracy."""
