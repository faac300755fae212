"""One batch forward and back at initialisation, and what that says about training."""

from archspec.probing.verdict import Probe, probe

__all__ = ["Probe", "probe"]
