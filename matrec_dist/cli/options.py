"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from matrec_dist.settings.presets import PRESETS

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _pairs(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    for text in texts:
        if "=" not in text:
            raise click.BadParameter(f"{text!r} has no '='; write {parameter.metavar}")
    return dict(text.split("=", 1) for text in texts)


def pairs(*names: str, **details: Any) -> Decorator:
    return click.option(*names, multiple=True, callback=_pairs, **details)


def output(metavar: str, text: str, **details: Any) -> Decorator:
    return click.option("-o", "--output", metavar=metavar, help=text, type=click.Path(readable=False), **details)


def path(name: str, **details: Any) -> Decorator:
    return click.argument(name, type=click.Path(readable=False), **details)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were typed."""
    return {name: value for name, value in options.items() if value not in (None, {}) and value is not False}


as_json = click.option(
    "--format", "form", type=click.Choice(["text", "json"]), default="text", help="json holds everything."
)
strict = click.option("--strict", is_flag=True, help="Stop at an unreadable photo instead of skipping it.")
group_by = click.option(
    "--group-by", metavar="REGEX", help="The text that this matches in a path names its group; or 'none'."
)
where = together(
    click.option("--workers", type=int, metavar="N", help="Worker processes.  [default: one a core]"),
    click.option("--scheduler", metavar="ADDRESS", help="Use this Dask scheduler."),
    click.option("--cluster", metavar="FILE", help="Start the cluster that this TOML file describes."),
)
network = together(
    click.option("--network", metavar="NAME|DIR", help="A pretrained network's hub name or folder."),
    click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), help="Where a network runs.  [default: auto]"),
)
method = together(
    click.option(
        "--preset",
        metavar="NAME",
        help=f"A named method: {', '.join(PRESETS)}.",
        shell_complete=lambda context, option, typed: [name for name in PRESETS if name.startswith(typed)],
    ),
    click.option("--config", metavar="FILE.toml", help="Settings over the preset's, such as a run's config.toml."),
    click.option("--features", metavar="A,B", help="The features to use."),
    pairs("--set", "settings", metavar="KEY=VALUE", help="Any other setting, such as sift.step=3."),
    network,
)
learning = together(
    path("data"),
    output("RUN", "The folder for the model, results and report.", required=True),
    method,
    click.option("--classifier", metavar="NAME", help="alda, svm, nn or nbnn."),
    click.option("--words", type=int, metavar="N", help="Words in every dictionary."),
    click.option("--test-fraction", type=float, metavar="F", help="The share to test on.  [default: 0.2]"),
    click.option("--splits", type=int, metavar="N", help="Repeat on N random splits.  [default: 1]"),
    click.option("--folds", metavar="K", help="Test on K disjoint folds; 'groups' leaves out each group."),
    click.option("--seed", type=int, metavar="N", help="Decides every random choice.  [default: 0]"),
    group_by,
    click.option("--refit", is_flag=True, help="After testing, learn the saved model from all the photos."),
    click.option("--from", "from_run", metavar="RUN", help="Keep this run's split and dictionaries."),
    click.option("--store", metavar="URL", help="The feature store.  [default: store.zarr beside RUN]"),
    where,
    strict,
    click.option("--force", is_flag=True, help="Replace a run that has other settings."),
)
