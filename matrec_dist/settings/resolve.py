"""From assignments to recipes, refusing what cannot work before any work starts."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import product

from matrec_dist.aliases import Json, Setting
from matrec_dist.encoding import ENCODINGS
from matrec_dist.encoding.histogram import Histogram
from matrec_dist.errors import MatrecError, UsageError
from matrec_dist.features import FEATURES, custom
from matrec_dist.features.feature import Feature
from matrec_dist.learners import CLASSIFIERS
from matrec_dist.settings.layers import Assignment
from matrec_dist.settings.names import unknown
from matrec_dist.settings.options import as_list, checked, option_names, validated
from matrec_dist.settings.recipe import LEARNERS, Branch, Recipe
from matrec_dist.settings.schema import BranchSettings, Method, Protocol

ENCODING_OPTIONS = {name for encoding in ENCODINGS.values() for name in option_names(encoding)}


def find_feature(name: str, own: Mapping[str, Feature]) -> Feature:
    """The feature of that name: one of the caller's ``own``, a built-in one, or an installed package's."""
    found = own.get(name) or FEATURES.get(name)
    if found:
        return found
    installed = custom.installed()
    if name not in installed:
        raise unknown("feature", name, [*FEATURES, *own, *installed])
    return custom.from_function(installed[name].load())


def own_features(functions: Sequence[Setting]) -> dict[str, Feature]:
    """The functions among ``functions``, by name."""
    names = [function.__name__ for function in functions if callable(function)]
    for name in names:
        if name in FEATURES or name in LEARNERS or names.count(name) > 1:
            raise UsageError(f"the name {name} is taken; give your feature's function another")
    return {function.__name__: custom.from_function(function) for function in functions if callable(function)}


def _feature_options(feature: Feature, given: Mapping[str, Setting], name: str) -> Json:
    options = checked(feature.extract, given, name)
    return feature.pin(options) if feature.pin else options


def attached(recipe: Recipe, own: Mapping[str, Feature], placement: Mapping[str, str]) -> Recipe:
    """Give a saved recipe its code: by name, among what is built in, installed or passed, never by import."""
    branches = []
    for branch in recipe.branches:
        try:
            feature = find_feature(branch.feature, own)
        except UsageError:
            raise MatrecError(
                f"the model needs the feature {branch.feature}; install the package that provides it, "
                "or pass its function: load(path, features=[...])"
            ) from None
        if not custom.is_same_version(branch.version, feature.version):
            raise MatrecError(f"the feature {branch.feature} has changed since the model was trained; train again")
        options = branch.options | ({"device": "auto", **placement} if feature.pin else {})
        coding = checked(ENCODINGS[branch.encoding], branch.encoding_options, branch.name)
        update = {"options": _feature_options(feature, options, branch.name), "encoding_options": coding}
        branches.append(branch.model_copy(update=update | {"code": feature}))
    options = checked(LEARNERS[recipe.classifier], recipe.options, recipe.classifier)
    return Recipe(branches=branches, classifier=recipe.classifier, options=options)


class Resolver:
    """Hands each assignment to the parts that have such a setting, and remembers which found none."""

    def __init__(self, own: Mapping[str, Feature]) -> None:
        self.own = own
        self.offered: list[str] = []
        self.used: set[str] = set()

    def take(self, items: Sequence[Assignment], section: str, names: Collection[str], bare: bool = True) -> Json:
        """The values of a part's settings. ``bare`` also takes those that were given without a section."""
        self.offered += [f"{section}.{name}" if section else name for name in names]
        sections = {section, ""} if bare else {section}
        mine = [item for item in items if item.key in names and item.section in sections]
        self.used |= {item.name for item in mine}
        return {item.key: item.value for item in mine}

    def protocol(self, items: Sequence[Assignment]) -> Protocol:
        """How photos are to be split and candidates judged."""
        protocol = validated(Protocol, self.take(items, "", Protocol.model_fields))
        if protocol.folds and protocol.splits > 1:
            raise UsageError("give either --splits or --folds, not both")
        return protocol

    def recipes(self, items: Sequence[Assignment]) -> list[Recipe]:
        """One recipe for each combination of the classifier's settings that are given as lists."""
        method = validated(Method, self.take(items, "", Method.model_fields))
        name = method.classifier
        if name not in LEARNERS:
            raise unknown("classifier", name, LEARNERS)
        branches = [self._branch(items, feature, method) for feature in dict.fromkeys(method.features)]
        given = self.take(items, name, option_names(LEARNERS[name]))
        choices = [dict(zip(given, values, strict=True)) for values in product(*map(as_list, given.values()))]
        if not choices:
            raise UsageError(f"a setting of {name} is empty")
        options = [checked(LEARNERS[name], choice, name) for choice in choices]
        return [Recipe(branches=branches, classifier=name, options=choice) for choice in options]

    def _branch(self, items: Sequence[Assignment], name: str, method: Method) -> Branch:
        given = {"feature": name} | self.take(items, name, ["feature"], bare=False)
        feature = find_feature(str(given["feature"]), self.own)
        given |= self.take(items, name, ["encoding", "scales", "weight"], bare=not feature.whole_image)
        settings = validated(BranchSettings, given, f"{name}.")
        accepts = LEARNERS[method.classifier].accepts
        fitting = [encoding for encoding, kind in ENCODINGS.items() if kind.kind in accepts]
        usual = feature.encoding if feature.encoding in fitting or feature.whole_image else fitting[0]
        encoding = settings.encoding or usual
        if encoding not in ENCODINGS:
            raise unknown("encoding", encoding, ENCODINGS)
        if encoding not in fitting:
            able = [other for other, kind in CLASSIFIERS.items() if ENCODINGS[encoding].kind in kind.accepts]
            raise UsageError(
                f"{method.classifier} cannot use {name} with the {encoding} encoding; "
                f"set {name}.encoding to {' or '.join(fitting)}, or the classifier to {' or '.join(able)}"
            )
        coding = self.take(items, name, option_names(ENCODINGS[encoding]))
        if issubclass(ENCODINGS[encoding], Histogram):
            coding.setdefault("words", feature.words)
        return Branch(
            name=name,
            feature=settings.feature,
            version=feature.version,
            options=_feature_options(feature, self.take(items, name, option_names(feature.extract)), name),
            scales=settings.scales,
            encoding=encoding,
            encoding_options=checked(ENCODINGS[encoding], coding, name),
            weight=settings.weight,
            code=feature,
            **method.model_dump(include={"size", "samples", "sample_images"}),
        )

    def refuse_unused(self, items: Sequence[Assignment]) -> None:
        """A file may hold settings for parts that this run leaves out, but no misspelt ones."""
        aliases = {item.section: str(item.value) for item in items if item.key == "feature"}
        for item in items:
            exists = item.name in self.used or _exists(item, aliases, self.own)
            if item.name in self.used or (exists and not item.typed):
                continue
            offered = dict.fromkeys(name if item.section else name.rpartition(".")[2] for name in self.offered)
            if not exists:
                raise unknown("setting", item.name, offered)
            raise UsageError(
                f"{item.name} has no effect on this run's features and classifier, "
                f"whose settings are {', '.join(offered)}"
            )


def _exists(item: Assignment, aliases: Mapping[str, str], own: Mapping[str, Feature]) -> bool:
    parts: dict[str, Callable[..., object]] = {name: kind.extract for name, kind in {**FEATURES, **own}.items()}
    parts |= LEARNERS
    section = aliases.get(item.section, item.section)
    shared = item.key in ENCODING_OPTIONS or item.key in BranchSettings.model_fields
    if not section:
        return shared or any(item.key in option_names(part) for part in parts.values())
    if section not in parts:
        return section in custom.installed()
    return item.key in option_names(parts[section]) or (shared and section not in LEARNERS)
