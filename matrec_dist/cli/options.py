"""Options that several commands share."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import click

from matrec_dist.settings.presets import PRESETS

Function = Callable[..., None]
Decorator = Callable[[Function], Function]
OWN_PROCESS = object()  #: Click's ``obj``, where the command is the whole program, and may tune and fork it


class Command(click.Command):
    """Refuses an option that takes one value and is given twice, where Click would keep the last in silence."""

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        _, _, typed = self.make_parser(context).parse_args(list(arguments))
        for option, count in Counter(typed).items():
            if count == 1 or not isinstance(option, click.Option) or context.resilient_parsing:
                continue
            is_plain_flag = option.is_flag and not option.secondary_opts
            if not option.multiple and not is_plain_flag:
                names = "/".join([*option.opts, *option.secondary_opts])
                hint = ", with commas between its values" if option.metavar == "A,B" else ""
                raise click.UsageError(f"{names} is given {count} times; give it once{hint}", context)
        return super().parse_args(context, arguments)

    def invoke(self, context: click.Context) -> object:
        if context.obj is OWN_PROCESS and "workers" in context.params:
            from matrec_dist.cli.workers import get_ready

            get_ready(str(self.name), context.params)
        return super().invoke(context)


def command(function: Function) -> Command:
    """Make a function a command. Use it in place of ``click.command()``."""
    return click.command(cls=Command)(function)


def together(*decorators: Decorator) -> Decorator:
    """One decorator that adds all these options, in this order."""

    def apply(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _pairs(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    values = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise click.BadParameter(f"{text!r} has no '='; write {parameter.metavar}")
        if key in values:
            raise click.BadParameter(f"{key} is given twice; give it once")
        values[key] = value
    return values


def pairs(*names: str, metavar: str, help: str) -> Decorator:
    """An option that is repeated as ``KEY=VALUE``, and arrives as a dictionary."""
    return click.option(*names, multiple=True, callback=_pairs, metavar=metavar, help=help)


def output(metavar: str, text: str, *, required: bool = False, default: str | None = None) -> Decorator:
    """The option ``-o``."""
    option = partial(click.option, "-o", "--output", metavar=metavar, help=text, type=click.Path(readable=False))
    return option(default=default, show_default=True) if default else option(required=required)


def path(name: str, *, nargs: int = 1, required: bool = True, metavar: str | None = None) -> Decorator:
    """An argument that is a path or a URL."""
    return click.argument(name, type=click.Path(readable=False), nargs=nargs, required=required, metavar=metavar)


def given(options: Mapping[str, object]) -> dict[str, Any]:
    """The options that were typed, as keywords for the library."""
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


def _reading(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> None:
    for key, value in _pairs(context, parameter, texts).items():
        if key not in ("bands", "range"):
            raise click.BadParameter(f"a trained model takes only bands and range, not {key}")
        context.params[key] = value


#: For commands that load a model. The settings arrive as the keywords ``bands`` and ``range``.
reading = click.option(
    "--set",
    multiple=True,
    callback=_reading,
    expose_value=False,
    metavar="KEY=VALUE",
    help="For scientific images, in place of the model's own: bands=3,2,1 or range=0,4095.",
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
    output("RUN", "The folder for the model, results and report.", required=True),
    method,
    click.option("--classifier", metavar="NAME", help="alda, svm, ridge, nn or nbnn."),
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
