"""Using a trained network: scoring it, and predicting with it."""

from archspec.inference.evaluation import Classifier, Predictor, evaluate, predict
from archspec.inference.run import Run

__all__ = ["Classifier", "Predictor", "Run", "evaluate", "predict"]
