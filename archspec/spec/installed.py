"""The ops that installed packages offer, through the entry point group `archspec.ops`."""

from archspec.diagnostics import ArchspecError, quote

_is_settled = False  # true once the ops are loaded, or loading them is forbidden


def load_installed_ops() -> None:
    """Import the installed ops, once. This is slow, so a check does it only for an unknown name."""
    global _is_settled
    if _is_settled:
        return
    from importlib.metadata import entry_points

    for entry in entry_points(group="archspec.ops"):
        try:
            entry.load()
        except Exception as error:  # another package's code may raise anything
            message = f"the installed plugin {quote(entry.value)} failed: {error}"
            raise ArchspecError(message, help="repair or uninstall its package") from error
    _is_settled = True


def forbid_installed_ops() -> None:
    """From now on, no spec can make this process import the installed ops."""
    global _is_settled
    _is_settled = True
