"""Options that several commands share."""

import re
from collections.abc import Callable
from typing import Any

import click

from archspec.cli.output import print_json as print_json


def parse_shape(text: str) -> tuple[int, ...]:
    """`3,96,96`, also as `3x96x96` or `[3, 96, 96]`."""
    sizes = re.split(r"\s*[,x×]\s*|\s+", text.strip("[]() "))
    if not all(re.fullmatch("[0-9]{1,18}", size) for size in sizes):
        raise click.BadParameter(f"{text!r} is not a shape such as 3,96,96")
    return tuple(map(int, sizes))


def parse_settings(settings: tuple[str, ...], option: str = "--set") -> dict[str, Any]:
    from archspec.syntax import parse_yaml

    params = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not (equals and name.strip() and text.strip()):
            raise click.BadParameter(f"{setting!r} is not of the form NAME=VALUE")
        params[name.strip()] = parse_yaml(text.strip(), f"{option} {name.strip()}")
    return params


def _load_plugins(plugins: tuple[str, ...]) -> None:
    if plugins:
        from archspec.runtime.plugins import load_plugin

        for plugin in plugins:
            load_plugin(plugin)


def plugin_option[Command: Callable[..., Any]](command: Command) -> Command:
    return click.option(
        "--plugin",
        multiple=True,
        metavar="MODULE",
        expose_value=False,
        callback=lambda _context, _option, plugins: _load_plugins(plugins),
        help="A Python module or file that defines your own ops.",
    )(command)


def spec_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Passes `params` and `input`, ready for `load`."""
    settings = click.option(
        "--set",
        "params",
        multiple=True,
        metavar="NAME=VALUE",
        callback=lambda _context, _option, settings: parse_settings(settings),
        help="Override a parameter, or a step's argument as PATH.NAME=VALUE. May be repeated.",
    )
    shape = click.option(
        "--input",
        metavar="C,H,W",
        callback=lambda _context, _option, text: None if text is None else parse_shape(text),
        help="Override the shape of one sample, such as 3,96,96.",
    )
    return settings(shape(plugin_option(command)))


def json_option[Command: Callable[..., Any]](command: Command) -> Command:
    """Passes `as_json`, and has errors reported as JSON too."""

    def remember(context: click.Context, _option: click.Parameter, as_json: bool) -> bool:
        context.meta["as_json"] = as_json
        return as_json

    return click.option(
        "--json", "as_json", is_flag=True, is_eager=True, callback=remember, help="Print JSON."
    )(command)


def outputs_option[Command: Callable[..., Any]](command: Command) -> Command:
    """Passes `outputs`, ready for `load`."""
    return click.option(
        "--outputs",
        metavar="PATH,...",
        callback=lambda _context, _option, text: text and re.split(r"[,\s]+", text.strip(", ")),
        help="Return these steps, and drop what follows them: layer2,layer3,layer4.",
    )(command)


def table_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Passes `target`, `images` and `group`."""
    for name, metavar, help in (
        ("--group", "COLUMN", "Keep the rows that share a value in this column on one side."),
        ("--images", "FOLDER", "Where a table's images are, if not in or below its folder."),
        ("--target", "COLUMN,...", "The columns of a table, or the array, with the targets."),
    ):
        command = click.option(name, metavar=metavar, help=help)(command)
    return command


def data_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Passes `task` and `ignore`, and what `table_options` does."""
    ignore = click.option(
        "--ignore",
        metavar="VALUE",
        multiple=True,
        callback=lambda _context, _option, values: values or None,
        help="A value or a colour in the masks that does not count, or `none`. May be repeated.",
    )
    return table_options(task_option(ignore(command)))


task_option = click.option(
    "--task",
    type=click.Choice(["classification", "multilabel", "regression", "segmentation"]),
    help="Needed only where it is ambiguous.",
)


weights_option = click.option(
    "--weights",
    metavar="[STEP=]SOURCE",
    multiple=True,
    callback=lambda _context, _option, sources: sources or None,
    help="A file, a RUN or hf:OWNER/NAME. It may be given for each `spec` step.",
)
