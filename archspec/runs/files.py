"""The names of the files in a run's folder."""

MANIFEST = "run.json"
SPEC = "spec.yaml"
RECIPE = "recipe.yaml"
METRICS = "metrics.jsonl"
VALIDATION = "validation.json"
TEST = "test.json"
SUSPECTS = "suspects.jsonl"
SPLIT = "split.npz"
WEIGHTS = "best.safetensors"
CHECKPOINT = "checkpoint.pt"
SAMPLES = "samples.png"
CURVES = "curves.png"
CONFUSION = "confusion.png"
PREDICTIONS = "predictions.png"
PAGE = "report.html"

SWEEP = "sweep.json"  # in the folder around the runs of a sweep

ALL = (
    *(MANIFEST, SPEC, RECIPE, METRICS, VALIDATION, TEST, SUSPECTS, SPLIT),
    *(WEIGHTS, CHECKPOINT, SAMPLES, CURVES, CONFUSION, PREDICTIONS, PAGE),
)
