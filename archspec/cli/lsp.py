import gc
import os
import sys

import click

from archspec.diagnostics import ArchspecError
from archspec.spec.installed import forbid_installed_ops


@click.command("lsp")
@click.option(
    "--plugin",
    "plugins",
    multiple=True,
    metavar="MODULE",
    help="A Python module or file that defines your own ops. No other is ever loaded.",
)
@click.option("--stdio", is_flag=True, expose_value=False, hidden=True)  # which editors pass
def command(plugins: tuple[str, ...]) -> None:
    """Serve an editor: the language server, on standard input and output."""
    from archspec.editor.lsp.server import make_server

    # Whatever a plugin prints would corrupt the messages, so it goes to standard error.
    messages = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    forbid_installed_ops()
    server = make_server()
    for plugin in plugins:
        from archspec.runtime.plugins import load_plugin

        try:
            load_plugin(plugin)
        except ArchspecError as error:
            server.problems.append(f"archspec: {error.diagnostics[0].message}")
    # Many short collections, which pass over the modules, go unnoticed while typing.
    gc.freeze()
    gc.set_threshold(5_000, 2, 2)
    server.start_io(stdout=messages)
