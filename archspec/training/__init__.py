"""Training a network into a run's folder."""

from archspec.training.start import resume, train

__all__ = ["resume", "train"]
