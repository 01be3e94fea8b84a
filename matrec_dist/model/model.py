"""A model, and the one way in which it is asked about a photo."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from matrec_dist.data.reader import Reader
from matrec_dist.data.sources import Source
from matrec_dist.encoding.base import Arrays
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.features.image import Image
from matrec_dist.files import digest
from matrec_dist.model.description import Description
from matrec_dist.model.evidence import Answer, Evidence
from matrec_dist.model.stages import Stage
from matrec_dist.model.windows import examine_picture
from matrec_dist.settings.recipe import Recipe

S = TypeVar("S", bound=Stage)


@dataclass
class Model:
    """An ordered list of fitted stages.

    Parameters
    ----------
    description
        Its task, classes and settings.
    stages
        Applied in order, each adding to a photo's `Evidence`.
    trained_on
        The fingerprints of its training photos, so that no test counts them.
    """

    description: Description
    stages: list[Stage]
    trained_on: Arrays = field(default_factory=dict)

    @property
    def classes(self) -> list[str]:
        return self.description.classes

    @property
    def recipe(self) -> Recipe:
        return self.description.recipe

    @property
    def reader(self) -> Reader:
        return self.description.reader

    def reading_by(self, reader: Reader) -> "Model":
        """The same model with another reader."""
        if reader == self.reader:
            return self
        return replace(self, description=self.description.model_copy(update={"reader": reader}))

    def stage(self, kind: type[S]) -> S | None:
        """The model's stage of that kind, if it has one."""
        return next((stage for stage in self.stages if isinstance(stage, kind)), None)

    @cached_property
    def stamp(self) -> str:
        """A key that tells this model from any other."""
        contents: list[object] = [self.recipe.key, self.description.model_dump(mode="json", exclude={"recipe"})]
        for stage in self.stages:
            contents += [stage.name, stage.version]
            contents += [stage.arrays[name].tobytes() for name in sorted(stage.arrays)]
        return digest(*contents)

    def read(self, source: Source) -> Evidence:
        """Open a photo as this model's training photos were opened."""
        try:
            image, header, notes = source.read_by(self.reader).load(self.recipe.size)
        except UnreadablePhoto as error:
            return Evidence(problem=error.with_traceback(None))
        return replace(self.evidence_of(image), header=header, notes=notes)

    def evidence_of(self, image: Image) -> Evidence:
        """The first stage's input, for an image at the working size."""
        if self.description.task == "pixels" and not image.mask.all():
            return Evidence(Image(image.rgb), mask=image.mask)
        return Evidence(image, mask=image.mask)

    def examine(self, sources: Sequence[Source]) -> list[Evidence]:
        """Run every stage on each photo.

        Only a few photos' pixels are in memory at once. The stages that need none take all the photos together.
        A segmenter takes one photo at a time, at the scale that suits it.

        Returns
        -------
        list of Evidence
            One for each source. A photo that cannot be judged has a ``problem``.
        """
        if self.description.task == "pixels":
            return [examine_picture(self, source) for source in sources]
        last_reading = max(number for number, stage in enumerate(self.stages) if stage.reads_pixels)
        step = max(branch.extractor.batch for branch in self.recipe.branches)
        examined = []
        for start in range(0, len(sources), step):
            batch = [self.read(source) for source in sources[start : start + step]]
            apply_stages(self.stages[: last_reading + 1], batch)
            for evidence in batch:
                evidence.pixels = None
            examined += batch
        apply_stages(self.stages[last_reading + 1 :], examined)
        return examined

    def answer(self, sources: Sequence[Source]) -> list[Answer | UnreadablePhoto]:
        """For each whole photo, the model's `Answer`, or why it has none."""
        return [evidence.problem or evidence.answer for evidence in self.examine(sources)]


def apply_stages(stages: Sequence[Stage], batch: Sequence[Evidence]) -> None:
    """Give each stage in turn the photos that have no problem yet."""
    for stage in stages:
        usable = [evidence for evidence in batch if evidence.problem is None]
        if usable:
            stage.apply(usable)
