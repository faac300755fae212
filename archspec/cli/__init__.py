"""The command line. Each command is a module here, imported only when it runs."""

import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from archspec import __version__
from archspec.cli.output import prepare_streams, report_error
from archspec.diagnostics import ArchspecError, closest

COMMANDS = (
    *("new", "list", "check", "inspect", "diff", "sweep", "compare", "schema", "lsp"),
    *("build", "probe", "data", "train", "eval", "predict", "export", "import"),
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            match = closest(cmd_name, COMMANDS)
            advice = f" Did you mean {match!r}?" if match else ""
            ctx.fail(f"No such command {cmd_name!r}.{advice}")
        command: click.Command = import_module(f"archspec.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (ArchspecError, OSError) as error:
            report_error(error, as_json=ctx.meta.get("as_json", False))
            ctx.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="archspec")
@click.pass_context
def cli(ctx: click.Context) -> None:
    """From a short YAML spec to a checked, ordinary PyTorch network.

    SPEC is a YAML file or the name of a shipped spec. RUN is a training run's folder.
    """
    if os.environ.get("NO_COLOR"):
        ctx.color = False


def main() -> None:
    # Start-up is most of a check. Pydantic would search every installed package for plugins,
    # and the collector would scan the freshly imported modules again and again.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    gc.set_threshold(100_000)
    if (
        sys.argv[1:2] in (["check"], ["inspect"]) and "--time" not in sys.argv
    ):  # they end before garbage could add up
        gc.disable()
    prepare_streams()
    try:
        cli(prog_name="archspec")
    finally:
        # Nor is there any need to scan them on the way out, but Triton would report that as leaks.
        if "triton" not in sys.modules:
            gc.freeze()
