"""Training, scoring and using image classifiers."""

from archspec.training.evaluation import Classifier, evaluate, predict
from archspec.training.recipe import Recipe
from archspec.training.run import Run
from archspec.training.start import resume, train

__all__ = ["Classifier", "Recipe", "Run", "evaluate", "predict", "resume", "train"]
