"""An ONNX file in 8 bits. It is kept only if it scores about as well as the one in fp32."""

from collections.abc import Callable, Iterator
from functools import partial
from math import ceil
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import onnx
import torch

from archspec.data.samples import Selection
from archspec.diagnostics import ArchspecError
from archspec.exporter import onnx as onnx_format
from archspec.exporter.comparison import reporting_failure, write_and_compare
from archspec.exporter.exportable import Exportable
from archspec.exporter.quantization import Feed, beginning, endings, layers_of, quantize
from archspec.exporter.records import Int8Options, Int8Report
from archspec.exporter.seal import close_seal
from archspec.inference import Predictor
from archspec.inference.onnx_file import OnnxScorer, start_session
from archspec.runs.tasks import TaskRecord

_CALIBRATION_SAMPLES = 64
_MOST_SCORED = 2_000
_SHARES_IN_FLOAT = (0, 0.1, 0.25, 0.5, 0.75)  # of the layers, tried in turn
_TIMING_SECONDS = 1.5


def write_int8(
    exportable: Exportable, predictor: Predictor, options: Int8Options, out: Path
) -> Int8Report:
    """`predictor` is for the same weights, and chooses the samples."""
    task, preprocessing = predictor.task, predictor.scorer.preprocessing
    if task.record.loss:
        message = "--int8 cannot tell what a network with a loss of its own would lose"
        raise ArchspecError(message, help="export it in fp32")
    if options.data is None and predictor.run is None:
        raise ArchspecError("--int8 needs samples to calibrate and to score on", help="give --data")
    validation, classes = predictor.choose(options.data, None, images=options.images)
    validation, metric = _some(validation, _MOST_SCORED), task.record.metrics[0]

    def scorer(content: bytes) -> OnnxScorer:
        return OnnxScorer(start_session(content), task, preprocessing)

    def score(candidate: OnnxScorer) -> float:
        return predictor.score(validation, classes, candidate).metrics[metric.name]

    with TemporaryDirectory() as folder:
        write_and_compare(exportable, onnx_format, file := Path(folder, "fp32.onnx"))
        model, fp32 = onnx.load(file), scorer(file.read_bytes())
        feeds = _calibration_feeds(predictor, options, fp32)
        before = score(fp32)
        layers = [node.name for node in layers_of(model)]
        if not (attempts := list(_nodes_to_leave_in_float(model))):
            raise ArchspecError(
                f"{exportable.network.name} has no layer to quantise before its last"
            )

        scores: list[float] = []
        for in_float in attempts:
            with reporting_failure(exportable, file):
                content = _with_header(quantize(file, feeds, in_float), model)
                int8 = scorer(content)
            scores.append(score(int8))
            if _loss(task.record, before, scores[-1]) <= options.tolerance:
                out.write_bytes(content)
                close_seal(out)
                return Int8Report(
                    metric=metric,
                    samples=len(validation),
                    scores={"fp32": before, "int8": scores[-1]},
                    milliseconds=_latencies(exportable, fp32, int8, feeds[0]),
                    threads=torch.get_num_threads(),
                    fp32_bytes=file.stat().st_size,
                    layers=len(layers),
                    layers_in_float=len(in_float.intersection(layers)),
                )
            predictor.reporter.say(
                f"With {len(in_float.intersection(layers))} of {len(layers)} layers in float, "
                f"{metric.in_a_sentence} goes from {metric.with_unit(before)} to "
                f"{metric.with_unit(scores[-1])}"
            )
    best = max(scores) if metric.higher_is_better else min(scores)
    needed = ceil(_loss(task.record, before, best))
    raise ArchspecError(
        f"in 8 bits, {metric.in_a_sentence} goes from {metric.with_unit(before)} to at best "
        f"{metric.with_unit(best)} on {len(validation):,} samples, so nothing was written",
        help=f"export it in fp32, or accept that with --tolerance {needed}",
    )


def _nodes_to_leave_in_float(model: onnx.ModelProto) -> Iterator[set[str]]:
    """Yield ever larger sets, each with more layers than the last, but never with all of them."""
    layers = {node.name for node in layers_of(model)}
    last_layers = endings(model)
    tried = -1
    for share in _SHARES_IN_FLOAT:
        nodes = last_layers | beginning(model, share)
        if tried < len(nodes & layers) < len(layers):
            tried = len(nodes & layers)
            yield nodes


def _some(samples: Selection, count: int) -> Selection:
    return samples[np.sort(samples.spread(count))]


def _calibration_feeds(predictor: Predictor, options: Int8Options, fp32: OnnxScorer) -> list[Feed]:
    training, _ = predictor.choose(options.data, "train", images=options.images)
    samples = _some(training, _CALIBRATION_SAMPLES)
    loader = predictor.task.loader(samples, fp32.preprocessing, None, 0)
    return [fp32.feed(loader.load(request).inputs) for request in loader.in_order(1)]


def _with_header(quantized: onnx.ModelProto, original: onnx.ModelProto) -> bytes:
    onnx.helper.set_model_props(
        quantized, {each.key: each.value for each in original.metadata_props}
    )
    onnx.checker.check_model(quantized)
    content: bytes = quantized.SerializeToString()
    return content


def _loss(task: TaskRecord, before: float, after: float) -> float:
    """In points: hundredths of a share, or of the deviation of a regression's targets."""
    worse_by = before - after if task.metrics[0].higher_is_better else after - before
    return round(100 * worse_by / fmean(task.std or [1]), 6)  # so that just one point is one


@torch.inference_mode()
def _latencies(
    exportable: Exportable, fp32: OnnxScorer, int8: OnnxScorer, feed: Feed
) -> dict[str, float]:
    """Medians for one sample. They take turns, so that a busy moment slows all alike."""
    runs: dict[str, Callable[[], Any]] = {
        "pytorch": partial(exportable.model, *map(torch.from_numpy, feed.values())),
        "fp32": partial(fp32.session.run, None, feed),
        "int8": partial(int8.session.run, None, feed),
    }
    times: dict[str, list[float]] = {name: [] for name in runs}
    end = perf_counter() + _TIMING_SECONDS
    while not times["int8"] or perf_counter() < end:
        for name, run in runs.items():
            for turn in range(8):
                began = perf_counter()
                run()
                if turn >= 3:  # by now it has the caches and the cores to itself
                    times[name].append(1000 * (perf_counter() - began))
    return {name: median(own) for name, own in times.items()}
