"""What a run is to do: its protocol and its candidates, with every setting spelled out."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Literal, NamedTuple

from matrec_dist.aliases import Json, Setting
from matrec_dist.errors import UsageError
from matrec_dist.settings import layers
from matrec_dist.settings.options import as_list
from matrec_dist.settings.recipe import Branch, Recipe
from matrec_dist.settings.resolve import Resolver, own_features
from matrec_dist.settings.schema import Protocol

Command = Literal["search", "train", "sweep"]
DEFAULT_PRESETS = {"search": "alda", "train": "materials", "sweep": "sharan2013"}
MOST_POINTS = 1000


class Point(NamedTuple):
    """One point of a sweep's grid; any other run has a single one."""

    values: Json  #: of the varied settings; none outside a sweep
    recipes: list[Recipe]  #: one for each choice of the classifier's settings


@dataclass(frozen=True)
class Plan:
    """A run's protocol and candidates."""

    command: Command
    preset: str
    protocol: Protocol
    points: list[Point]
    vary: dict[str, list[Setting]]

    @property
    def branches(self) -> list[Branch]:
        """The distinct branches of all the candidates."""
        return list({b.key: b for point in self.points for b in point.recipes[0].branches}.values())

    @property
    def segments(self) -> bool:
        """Whether its candidates label pixels."""
        return self.points[0].recipes[0].segments

    def config(self) -> Json:
        """A table that gives this plan again. It leaves out what differs among a sweep's points."""
        seen = defaultdict(list)
        for point in self.points:
            for name, value in _spelled_out(point.recipes).items():
                seen[name].append(value)
        protocol = {key: value for key, value in self.protocol.model_dump(mode="json").items() if value != []}
        table: Json = {"preset": self.preset, **protocol}
        for (section, key), values in seen.items():
            if all(value == values[0] for value in values):
                own_table = table.setdefault(section, {}) if section else table
                own_table[key] = values[0]
        if self.vary:
            table["vary"] = self.vary
        return table


def _spelled_out(recipes: list[Recipe]) -> dict[tuple[str, str], Setting]:
    recipe = recipes[0]
    general = recipe.branches[0].model_dump(include={"size", "samples", "sample_images"})
    sections = {"": {"features": recipe.features, "classifier": recipe.classifier, **general}}
    for branch in recipe.branches:
        common = branch.model_dump(include={"feature", "encoding", "scales", "weight"})
        sections[branch.name] = common | branch.options | branch.encoding_options
    choices = {key: list(dict.fromkeys(other.options[key] for other in recipes)) for key in recipe.options}
    sections[recipe.classifier] = {key: values if values[1:] else values[0] for key, values in choices.items()}
    return {(name, key): value for name, section in sections.items() for key, value in section.items()}


def make_plan(command: Command, preset: str | None, config: layers.Config, flags: Mapping[str, Setting]) -> Plan:
    """Spell out and check a run, before any work.

    Parameters
    ----------
    command
        It decides the default preset, and whether settings may vary.
    preset, config, flags
        Each overrides the one before. ``flags`` may hold more of them under ``settings``.

    Raises
    ------
    UsageError
        For an unknown setting, a bad value or an impossible pair.
    """
    flags = {key: value for key, value in flags.items() if key != "settings"} | flags.get("settings", {})
    features = as_list(flags.get("features") or [])
    resolver = Resolver(own_features(features))
    if features:
        flags["features"] = [getattr(feature, "__name__", feature) for feature in features]
    preset, items = layers.stack(DEFAULT_PRESETS[command], preset, config, flags)
    vary = {item.key: _values(item.value) for item in items if item.section == "vary"}
    items = [item for item in items if item.section != "vary"]
    if bool(vary) != (command == "sweep"):
        raise UsageError("only sweep varies settings" if vary else "give sweep a grid: --vary words=10,100")
    if not 0 < prod(map(len, vary.values())) <= MOST_POINTS:
        raise UsageError(f"a sweep has from 1 to {MOST_POINTS} points")
    protocol = resolver.protocol(items)
    points = []
    for combination in product(*vary.values()):
        values = dict(zip(vary, combination, strict=True))
        varied = [layers.assignment(name, value, typed=True) for name, value in values.items()]
        fixed = [item.name for item in varied if item.name in Protocol.model_fields]
        if fixed:
            raise UsageError(f"{fixed[0]} cannot vary, since all points are judged on the same photos")
        points.append(Point(values, resolver.recipes(items + varied)))
    resolver.refuse_unused(items + varied)
    recipes = [recipe for point in points for recipe in point.recipes]
    if len({recipe.segments for recipe in recipes}) > 1:
        raise UsageError("a sweep cannot mix classifiers of whole photos with those of pixels")
    for recipe in recipes:
        if recipe.classifier == "tokens" and (recipe.branches[1:] or recipe.branches[0].scales[1:]):
            raise UsageError("the tokens classifier takes one feature at one scale, such as deep-tokens")
        if recipe.classifier == "heads" and not {b.feature for b in recipe.branches} <= {"filter-bank", "deep-tokens"}:
            raise UsageError("the heads read filter-bank and deep-tokens; for another feature, --set classifier=tokens")
    return Plan(command, preset, protocol, points, vary)


def _values(given: Setting) -> list[Setting]:
    """Commas part the values, so that ``+`` can join a list within one."""
    return [part.strip() for part in given.split(",") if part.strip()] if isinstance(given, str) else as_list(given)
