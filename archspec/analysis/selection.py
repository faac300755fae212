"""Finds the costs of a sweep's points, and keeps those that are within its budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from archspec.analysis.conditions import Condition
from archspec.analysis.grid import Costs, Grid, Point
from archspec.analysis.memory import OPTIMIZERS, PRECISIONS, Training, training_memory
from archspec.diagnostics import Diagnostic, SpecError
from archspec.network import Network, check
from archspec.spec import Spec


class Shortlist(NamedTuple):
    points: list[Point]
    over_budget: int
    misfits: list[Point]  # that are not among `points`


@dataclass(frozen=True)
class Selector:
    training: Training
    conditions: Sequence[Condition] = ()
    trials: int | None = None
    seed: int = 0
    latency: Callable[[Network], float] | None = None
    network_of: Callable[[Spec], Network] = lambda spec: check(spec, fixes=False)

    def select(self, grid: Grid, advance: Callable[[], None] = lambda: None) -> Shortlist:
        """With a budget or trials, only points that fit are kept. They are in the grid's order."""
        kept: dict[int, Point] = {}
        over_budget = 0
        misfits = []
        candidates = grid.shuffled(self.seed) if self.trials else grid.in_order()
        for number, point in candidates:
            advance()
            if (measured := self._measure(point)) is None:
                over_budget += 1
            elif isinstance(measured.result, Diagnostic) and (self.conditions or self.trials):
                misfits.append(measured)
            else:
                kept[number] = measured
            if len(kept) == self.trials:
                break
        return Shortlist([kept[number] for number in sorted(kept)], over_budget, misfits)

    def _measure(self, point: Point) -> Point | None:
        """The point with its result, or None if it is over the budget."""
        try:
            network = self.network_of(point.spec)
            memory = training_memory(network, self._training(point))
            figures: dict[str, Any] = network.params | {
                "parameters": network.parameters,
                "macs": network.macs,
                "memory": memory.total,
            }
            measure = cache(lambda: self.latency(network) if self.latency else None)

            def look_up(name: str) -> Any:
                return measure() if name == "latency" else figures.get(name)

            # Measuring takes long, so it waits until the other conditions hold.
            for condition in sorted(self.conditions, key=lambda each: each.needs_latency):
                if not condition.holds(look_up):
                    return None
            latency = look_up("latency")
        except SpecError as error:
            return point._replace(result=error.diagnostics[0])
        costs = Costs(network.output, network.parameters, network.macs, memory, latency)
        return point._replace(input=network.input, result=costs)

    def _training(self, point: Point) -> Training:
        """A point's own recipe decides its memory."""
        training, recipe = self.training, point.recipe
        if isinstance(recipe.get("batch_size"), int):
            training = training._replace(batch_size=recipe["batch_size"])
        if recipe.get("precision") in list(PRECISIONS):
            training = training._replace(precision=recipe["precision"])
        if recipe.get("optimizer") in list(OPTIMIZERS):
            training = training._replace(optimizer=recipe["optimizer"])
        return training
