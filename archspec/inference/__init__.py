"""Using a trained classifier: scoring it, and predicting with it."""

from archspec.inference.evaluation import Classifier, evaluate, predict
from archspec.inference.run import Run

__all__ = ["Classifier", "Run", "evaluate", "predict"]
