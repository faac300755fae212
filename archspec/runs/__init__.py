"""The folder of a training run: its format, its migrations, and how it is read and written.

Nothing here needs torch.
"""

from archspec.runs.folder import RunFolder, is_run

__all__ = ["RunFolder", "is_run"]
