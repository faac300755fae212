"""What a network says of the task, before any data is read."""

from math import prod

from archspec.analysis.heads import class_parameter, is_dense
from archspec.diagnostics import ArchspecError
from archspec.network import Network
from archspec.runs.records import DataOptions
from archspec.tasks import task_named
from archspec.tasks.base import Objective
from archspec.tasks.custom import Custom


def options_for(network: Network, options: DataOptions, objective: Objective) -> DataOptions:
    """The options for reading data, with the hints that settle what the data leaves open."""
    if objective.loss is not None:
        if options.task not in (None, Custom.name):
            raise ArchspecError(f"the task {options.task} has its own loss: give one or the other")
        return options.model_copy(update={"task": Custom.name, "inputs": tuple(network.inputs)})
    if objective.metrics is not None or options.task == Custom.name:
        raise ArchspecError("metrics or a task of your own need `loss=` too")
    if options.task:
        task_named(options.task).require_fit(network)

    # The class count is fixed if it is written into the layer, or if the caller has set it.
    name = class_parameter(network, network.output[0] + 1)
    given = {override.name for override in network.spec.overrides if not override.from_file}
    is_fixed = name is None or name in given
    if is_dense(network):
        count = max(2, network.output[0]) if is_fixed else None
        return options.model_copy(update={"expects": "map", "class_count": count})
    expects = "number" if is_fixed and prod(network.output) == 1 else "scores"
    return options.model_copy(update={"expects": expects})
