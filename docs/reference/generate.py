"""Write the reference pages from the code: ``make docs``.

An option is described by its help. A setting, parameter or field is described under Parameters or Attributes in its
owner's docstring, or by a ``#:`` comment above or beside it.
"""

import dataclasses
import inspect
import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import click
import docstring_parser
from pydantic import BaseModel

import matrec_dist
from matrec_dist import cli, estimators
from matrec_dist.aliases import Json
from matrec_dist.api.labelling import Labelled
from matrec_dist.api.prediction import Classifier, Prediction
from matrec_dist.api.runs import Run
from matrec_dist.api.segmenting import Segmentation, Segmenter
from matrec_dist.api.suggesting import Suggestion, Suggestions
from matrec_dist.encoding import ENCODINGS
from matrec_dist.encoding.histogram import Histogram
from matrec_dist.execution import spec
from matrec_dist.features import FEATURES
from matrec_dist.learners import CLASSIFIERS, SEGMENTERS
from matrec_dist.settings import presets
from matrec_dist.settings.options import schema
from matrec_dist.settings.schema import BranchSettings, Method, Protocol

Blocks = Iterator[str]
Documented = Callable[..., object]

NOTICE = "<!-- `make docs` writes this page from the code. Change the code's own descriptions instead. -->"
RESULTS = (Run, Classifier, Prediction, Segmenter, Segmentation, Suggestions, Suggestion, Labelled)
INTERNAL_METHODS = ("finished",)
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<", "multipleOf": "steps of"}


def markdown(text: str | None) -> str:
    """A docstring's text, with its paragraphs unwrapped."""
    paragraphs = (text or "").replace("``", "`").split("\n\n")
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing, if there are no rows."""
    lines = [" | ".join(" ".join(markdown(cell).split()).replace("|", r"\|") for cell in row) for row in rows]
    head = [" | ".join(header), " | ".join("---" for _ in header)]
    return "\n".join(f"| {line} |" for line in head + lines) if lines else ""


def parsed(owner: object) -> docstring_parser.Docstring:
    return docstring_parser.parse(owner.__doc__ or "", docstring_parser.DocstringStyle.NUMPYDOC)


def prose(owner: object) -> str:
    """A docstring up to its first section."""
    return markdown(parsed(owner).description).strip()


def meanings(owner: Documented) -> dict[str, str]:
    """What each parameter or field means, by its name. A class inherits its bases' descriptions."""
    found: dict[str, str] = {}
    family = reversed(owner.__mro__) if inspect.isclass(owner) else [owner]
    for member in family:
        if not member.__module__.startswith("matrec_dist"):
            continue
        source = inspect.getsource(member)
        for comment, name in re.findall(r"((?:^    #: .*\n)+)    (\w+):", source, re.MULTILINE):
            found[name] = comment.replace("#: ", "")
        found |= re.findall(r"^    (\w+): .*  #: (.*)", source, re.MULTILINE)
        for entry in parsed(member).params:
            found |= dict.fromkeys(entry.arg_name.split(", "), entry.description or "")
    return {name: text.strip() for name, text in found.items() if text}


def commands_page() -> Blocks:
    yield "# Commands"
    yield (
        "Photos, runs and stores may be `s3://` URLs. Results go to standard output, and messages to standard error. "
        "The exit status is 0 when done, 1 when failed, 2 for wrong usage and 130 when interrupted."
    )
    found = list(commands_under(click.Context(cli.matrec, info_name="matrec")))
    rows = []
    for context in found:
        anchor = context.command_path.replace(" ", "-")
        rows.append([f"[`{context.command_path}`](#{anchor})", context.command.get_short_help_str(200)])
    yield table(["command", "what it does"], rows)
    for context in found:
        command = context.command
        yield f"## {context.command_path}"
        yield f"```text\n{' '.join([context.command_path, *command.collect_usage_pieces(context)])}\n```"
        yield markdown(inspect.cleandoc(command.help))
        options = [one for one in command.params if isinstance(one, click.Option) and not one.hidden]
        records = [option.get_help_record(context) for option in options]
        yield table(["option", "meaning"], [[f"`{names}`", text] for names, text in records])


def commands_under(parent: click.Context) -> Iterator[click.Context]:
    for name, command in parent.command.commands.items():
        context = click.Context(command, parent, name)
        yield from commands_under(context) if isinstance(command, click.Group) else [context]


def settings_table(model: type[BaseModel], described: dict[str, str]) -> str:
    """Each field's default and limits, as the checks have them. Raises `KeyError` at one that is not described."""
    rows = []
    for name, field in model.model_json_schema()["properties"].items():
        default = field.get("default")
        shown = "" if default in (None, "", [], {}) else f"`{json.dumps(default)}`"
        rows.append([f"`{name}`", shown, allowed_values(field), described[name]])
    return table(["key", "default", "values", "meaning"], rows)


def allowed_values(field: Json) -> str:
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    limits = field.get("items", field)  # a list's are those of its items
    return ", ".join(f"{words} {limits[key]:.10g}" for key, words in BOUNDS.items() if key in limits)


def part(name: str, code: Documented, remark: str) -> Blocks:
    """A feature, an encoding or a classifier."""
    yield f"### `{name}`"
    yield prose(code)
    yield remark
    yield settings_table(schema(code), meanings(code))


def preset_row(name: str) -> list[str]:
    text = Path(presets.FOLDER, f"{name}.toml").read_text(encoding="utf-8")
    comment = re.match(r"(#.*\n)*", text).group().replace("# ", "")
    settings = tomllib.loads(text)
    features = ", ".join(f"`{feature}`" for feature in settings["features"])
    return [f"[`{name}`](../../matrec_dist/presets/{name}.toml)", comment, features, f"`{settings['classifier']}`"]


def settings_page() -> Blocks:
    yield "# Presets and settings"
    yield "[Settings](../settings.md) says how to give these. The defaults hold where a preset says nothing."
    yield "## Presets"
    yield table(["preset", "method", "features", "classifier"], map(preset_row, presets.PRESETS))
    for title, model in {"The run": Protocol, "The method": Method, "Any feature": BranchSettings}.items():
        yield f"## {title}"
        yield prose(model)
        yield settings_table(model, meanings(model))
    yield "## Features"
    for name, feature in FEATURES.items():
        words = f", with {feature.words} words" if issubclass(ENCODINGS[feature.encoding], Histogram) else ""
        yield from part(name, feature.extract, f"Its usual encoding is `{feature.encoding}`{words}.")
    yield "## Encodings"
    for name, encoding in ENCODINGS.items():
        yield from part(name, encoding, f"Its kind is *{encoding.kind}*.")
    yield "## Classifiers"
    for name, classifier in CLASSIFIERS.items():
        yield from part(name, classifier, f"It takes encodings of the kind *{'* or *'.join(classifier.accepts)}*.")
    yield "## Segmenters"
    yield "These are values of `classifier` too."
    for name, segmenter in SEGMENTERS.items():
        yield from part(name, segmenter, "")
    for title, model in {"Batch cluster files": spec.Batch, "Kubernetes cluster files": spec.Kubernetes}.items():
        yield f"## {title}"
        yield settings_table(model, meanings(model))


def call(name: str, function: Documented) -> str:
    """How it is called. Annotations are left out, since each version of Python spells them its own way."""
    signature = inspect.signature(function)
    parameters = [one.replace(annotation=one.empty) for one in signature.parameters.values() if one.name != "self"]
    text = str(signature.replace(parameters=parameters, return_annotation=signature.empty))
    return name + re.sub(r"<built-in function (\w+)>", r"\1", text)


def function_entry(name: str, function: Documented) -> Blocks:
    docstring = parsed(function)
    yield f"### `{name}`"
    yield f"`{call(name, function)}`"
    yield prose(function)
    yield table(["parameter", "meaning"], entries(docstring))
    for result in docstring.many_returns:
        yield f"Returns `{result.type_name}`. {markdown(result.description)}".strip()
    for error in docstring.raises:
        yield f"Raises `{error.type_name}`. {markdown(error.description)}"


def entries(docstring: docstring_parser.Docstring) -> list[list[str]]:
    return [[f"`{entry.arg_name}`", entry.description or f"`{entry.type_name}`"] for entry in docstring.params]


def class_entry(kind: type) -> Blocks:
    yield f"### `{kind.__name__}`"
    yield prose(kind)
    described = meanings(kind)
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    rows = [[f"`{field.name}`", described.get(field.name, "")] for field in fields if field.repr]
    properties = inspect.getmembers(kind, lambda member: isinstance(member, property | cached_property))
    rows += [[f"`{name}`", prose(member)] for name, member in properties if not name.startswith("_")]
    yield table(["attribute", "meaning"], rows)
    for name, member in vars(kind).items():
        if inspect.isfunction(member) and not name.startswith("_") and name not in INTERNAL_METHODS:
            yield from function_entry(f"{kind.__name__}.{name}", member)


def python_page() -> Blocks:
    public = {name: getattr(matrec_dist, name) for name in matrec_dist.__all__}
    yield "# Python API"
    yield "[Python](../python.md) has examples. A path may be a string, a `pathlib.Path` or a `Run`."
    yield "## Functions"
    for name, member in public.items():
        if inspect.isfunction(member):
            yield from function_entry(name, member)
    yield "## What they return"
    for kind in RESULTS:
        yield from class_entry(kind)
    yield "## Errors and progress"
    for kind in filter(inspect.isclass, public.values()):
        yield from class_entry(kind)
    yield "## Estimators"
    yield "These are in `matrec_dist.estimators`, and follow scikit-learn's interface."
    for name, kind in vars(estimators).items():
        if inspect.isclass(kind) and kind.__module__ == estimators.__name__ and not name.startswith("_"):
            yield from function_entry(name, kind)


def pages() -> dict[Path, str]:
    """The text that each page should have."""
    made = {"commands": commands_page(), "settings": settings_page(), "python": python_page()}
    texts = {name: "\n\n".join([NOTICE, *filter(None, blocks)]) + "\n" for name, blocks in made.items()}
    return {Path(__file__).with_name(f"{name}.md"): text for name, text in texts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
