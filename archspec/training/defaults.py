"""The settings that a recipe leaves open. Only the batch size depends on the machine."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from archspec.analysis.heads import activations, heads
from archspec.analysis.memory import Training, training_memory
from archspec.data import Data, Samples
from archspec.data.images import THUMBNAIL_SIDE
from archspec.network import Network
from archspec.ops.normalisation import BatchNorm
from archspec.runs.recipe import FIRST_STAGE, Augment, Recipe
from archspec.runtime.device import Hardware
from archspec.runtime.weights import Weights
from archspec.tasks import task_named
from archspec.tasks.base import TuningRates
from archspec.training.optimizers import MOMENTUM
from archspec.training.preprocessing import gives_floats, typical_side
from archspec.training.resizing import gains_from_growing
from archspec.training.schedule import steps_per_epoch


class _Settings(NamedTuple):
    lr: float  # the peak, at 128 images a step
    weight_decay: float
    momentum: float = MOMENTUM
    schedule: str = "linear"


_OPTIMIZERS = {
    "adamw": _Settings(2e-3, 0.05),
    "muon": _Settings(7e-3, 0.05),
    "normalized_muon": _Settings(7e-3, 0.05, momentum=0.65, schedule="trapezoid"),
    "adam": _Settings(1e-3, 0.0),
    "rmsprop": _Settings(1e-4, 0.0),
    "sgd": _Settings(0.1, 5e-4),
}
_GROW_FROM = 0.5
_SHORT_RUN = range(300, 1_001)  # steps; with fewer, too few would be left at the full size
_TRANSFER_RATES = TuningRates(trained=3.5, new=3.5)
_ENOUGH_FOR_FEW_EPOCHS = 1_000  # samples
_PHOTOGRAPH = 96  # pixels a side; below it, the first stage sees things that it was not trained on
_BATCH_ACTIVATIONS = 2**29  # values on a CPU, or 2 GiB in fp32
_LEAST_STEPS = 32  # in an epoch
_GPU_SHARE = 0.5  # of its memory; the estimate leaves out workspace and slack
_AUGMENT_EPOCHS = 5  # a shorter run has no time to learn its images by heart


def resolve(
    recipe: Recipe,
    networks: Sequence[Network],
    data: Data,
    samples: Samples,
    processes: int,
    weights: Weights | None,
    hardware: Hardware | None = None,
) -> Recipe:
    """The recipe with each open setting filled in, so that it suits all the `networks`.

    `weights` are those that it starts from.
    """
    tuning = weights is not None
    task = task_named(data.task)
    batch = recipe.batch_size or min(
        _batch_size(network, len(samples), processes, hardware, task.most_in_a_batch)
        for network in networks
    )
    per_step = min(batch * recipe.accumulate, len(samples))
    per_epoch = steps_per_epoch(len(samples), batch * recipe.accumulate)
    is_transfer = weights is not None and _is_transfer(recipe, networks, data, weights)
    epochs = recipe.epochs or _epochs(recipe, per_epoch, len(samples), tuning, is_transfer)
    steps = min(epochs * per_epoch, recipe.max_steps or epochs * per_epoch)
    is_short = steps in _SHORT_RUN and steps / per_epoch < _AUGMENT_EPOCHS
    is_short_from_scratch = is_short and not tuning
    grows = is_short_from_scratch and task.can_grow and _can_grow(recipe, networks, samples)
    optimizer = recipe.optimizer or _optimizer(recipe, networks, per_step, tuning, grows)
    usual = _OPTIMIZERS[optimizer]
    smallest = min(networks, key=lambda network: math.prod(network.input[1:]))
    lr = usual.lr * min(2, math.sqrt(per_step / 128))
    if not all(map(_has_batch_norm, networks)):
        lr /= 2
    rates = _TRANSFER_RATES if is_transfer else task.tuning_rates
    scale = rates.trained * _rate_scale(weights, optimizer) if weights else 1
    schedule = recipe.schedule or usual.schedule
    warmup = 0.03 if schedule == "trapezoid" else 0.1  # as a share of the run
    choices = {
        "batch_size": batch,
        "epochs": epochs,
        "optimizer": optimizer,
        "lr": float(f"{lr * scale:.2g}"),
        "new_layer_boost": round(rates.new / scale, 1) if weights else None,
        "momentum": usual.momentum,
        "weight_decay": usual.weight_decay,
        "schedule": schedule,
        "warmup_steps": min(int(warmup * steps), 5 * per_epoch),
        "milestones": _milestones(epochs) if recipe.schedule == "steps" else None,
        "augment": Augment(),
        "grow_from": 1.0,
    }
    # Another schedule, or an early stop, might end the learning while the images are small.
    if optimizer == "normalized_muon" and grows and not (recipe.schedule or recipe.early_stop):
        choices["grow_from"] = _GROW_FROM
    if task.augments_by_default:
        choices["augment"] = _augment(smallest, data, samples, steps / per_epoch)
    chosen: dict[str, object] = {
        key: value for key, value in choices.items() if getattr(recipe, key) is None
    }
    if is_transfer and all(min(network.input[1:]) >= _PHOTOGRAPH for network in networks):
        chosen["freeze"] = [FIRST_STAGE]  # it is much of the work, and little of what is learnt
    return recipe.model_copy(update=chosen)


def _is_transfer(recipe: Recipe, networks: Sequence[Network], data: Data, weights: Weights) -> bool:
    """Whether a published network with batch norm learns new classes, in a way that is left to us.

    Such a network bears a high rate, and then needs half the epochs.
    """
    if recipe.lr or recipe.optimizer or "freeze" in recipe.model_fields_set:
        return False
    is_ours = any(each.provenance.spec for each in (weights, *weights.parts))
    has_head = any(_has_head(weights, network) for network in networks)
    if data.task != "classification" or is_ours or has_head:
        return False
    in_colour = all(len(network.input) == 3 and network.input[0] == 3 for network in networks)
    return in_colour and all(map(_has_batch_norm, networks))


def _has_head(weights: Weights, network: Network) -> bool:
    """Whether they hold a weight that fits the network's head, under whatever name."""
    return any(
        weight.shape[:2] == (head.output[0], head.input[0]) and weight.dim() == len(head.input) + 1
        for head in heads(network)
        for weight in weights.state.values()
    )


def _batch_size(
    network: Network, count: int, processes: int, hardware: Hardware | None, most: int
) -> int:
    """Large for speed, but within memory, and with enough steps in an epoch to learn from."""
    fitting = _BATCH_ACTIVATIONS // activations(network)
    if hardware and hardware.is_gpu:
        budget = int(_GPU_SHARE * hardware.total_bytes())
        training = Training(precision=hardware.precision, budget=budget)
        fitting = training_memory(network, training).largest_batch or 0
    for_memory = max(8, min(most, fitting)) * processes
    for_learning = max(16, 2 * processes, count // _LEAST_STEPS)
    wanted = min(for_memory, for_learning)
    return 1 << (wanted.bit_length() - 1)  # the power of two at or below it


def _has_batch_norm(network: Network) -> bool:
    """Without it, a network diverges at lower learning rates."""
    return any(isinstance(layer.op, BatchNorm) for layer in network.layers)


def _optimizer(
    recipe: Recipe, networks: Sequence[Network], per_step: int, tuning: bool, grows: bool
) -> str:
    if tuning or not all(_suits_muon(network, per_step) for network in networks):
        return "adamw"
    # On weights of a fixed norm, these two would not mean what they usually do.
    if grows and recipe.weight_decay is None and recipe.momentum is None:
        return "normalized_muon"
    return "muon"


def _can_grow(recipe: Recipe, networks: Sequence[Network], samples: Samples) -> bool:
    """Whether to start on smaller images. Only colour images have been seen to gain from it."""
    # Floats may be any measurements on a grid, which shrinking need not preserve.
    if recipe.optimizer not in (None, "normalized_muon") or gives_floats(samples):
        return False
    return all(each.input[0] == 3 and gains_from_growing(each, _GROW_FROM) for each in networks)


def _suits_muon(network: Network, per_step: int) -> bool:
    """Its cost is per step and grows with a weight's rank, so it needs large steps to repay it."""
    ranks = [min(n.output[0], n.parameters // n.output[0]) for n in network.layers if n.parameters]
    return per_step >= 128 and max(ranks, default=0) <= 1024 and _has_batch_norm(network)


def _rate_scale(weights: Weights, optimizer: str) -> float:
    """The share of the usual rate that trained weights get.

    Adaptive steps have one size whatever the weights', and published weights differ tenfold in
    theirs. So the rate follows it, or it would wreck some and hardly move others.
    """
    sizes = [
        float(w.float().std()) for w in weights.state.values() if w.dim() > 1 and w.numel() > 1
    ]
    return 0.1 if optimizer == "sgd" or not sizes else min(1, max(0.1, 4 * median(sizes)))


def _epochs(recipe: Recipe, per_epoch: int, count: int, tuning: bool, is_transfer: bool) -> int:
    if recipe.max_steps:
        return math.ceil(recipe.max_steps / per_epoch)
    if is_transfer and count >= _ENOUGH_FOR_FEW_EPOCHS:
        return 5
    return 10 if tuning or count >= 10_000 else 30


def _milestones(epochs: int) -> list[int]:
    return [math.ceil(epochs / 2), math.ceil(3 * epochs / 4)]


def _augment(network: Network, data: Data, samples: Samples, passes: float) -> Augment:
    """Only what keeps the class of any image: mirroring would turn a b into a d."""
    if passes < _AUGMENT_EPOCHS or len(network.input) != 3 or gives_floats(samples):
        return Augment()
    side = min(network.input[1:])
    if min(side, typical_side(samples)) < THUMBNAIL_SIDE:  # a crop would blur more than it teaches
        return Augment(shift=side // 14, flip=data.mirrors)
    return Augment(crop=0.6, flip=data.mirrors)
