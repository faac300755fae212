"""A spec as text that is being written: partial results, fixes, and the language server."""

from archspec.editor.analysis import analyze

__all__ = ["analyze"]
