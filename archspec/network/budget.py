"""The limits on expansion, which keep the time and memory of any check bounded."""

from archspec.diagnostics import Span

MAX_LAYERS = 100_000
MAX_STEPS = 150_000  # layers, blocks and containers together
MAX_VALUES = 3_000_000  # evaluated in all arguments and expressions together
MAX_DEPTH = 64
MAX_TENSOR = 2**62


class OverLimit(Exception):
    def __init__(self, message: str, span: Span | None = None) -> None:
        super().__init__(message)
        self.span = span  # of the outermost step, which is the place to look


class Budget:
    def __init__(self) -> None:
        self.layers = self.steps = self.values = 0

    def require(self, layers: int = 0, steps: int = 0) -> None:
        """Refuse now if there is no room for this many more."""
        if self.layers + layers > MAX_LAYERS:
            raise OverLimit(f"this expands past the limit of {MAX_LAYERS:,} layers")
        if self.steps + steps > MAX_STEPS:
            raise OverLimit(f"this expands past the limit of {MAX_STEPS:,} steps")

    def take(self, layers: int = 0, steps: int = 0) -> None:
        self.require(layers, steps)
        self.layers += layers
        self.steps += steps

    def calculate(self, values: int) -> None:
        self.values += values
        if self.values > MAX_VALUES:
            raise OverLimit(f"this calculates more than the limit of {MAX_VALUES:,} values")
