"""Generated arguments and input shapes for each op."""

import random

import random_specs
from pydantic import ValidationError

from archspec.ops import OPS, Tokens
from archspec.ops.operands import Operand


def cases(name, count=200):
    rng = random.Random(name)
    for _ in range(count):
        shape = rng.choice([tuple, tuple, Tokens])(random_specs.shape(rng))
        shape = tuple(shape) if len(shape) == 1 else shape
        shape = rng.choice([shape, (1,)]) if OPS[name].takes_integers else shape

        def other(shape=shape):
            if any(mark.weights for mark in OPS[name].operands().values()):
                return Operand((5, rng.choice(shape)))
            related = [shape, shape[:1], (3, *shape[1:]), (shape[0],) * 2, (3, *shape[:-1])]
            return Operand(tuple(rng.choice([*related, random_specs.shape(rng)])))

        try:
            yield OPS[name](**random_specs.arguments(rng, name, len(shape), step=other)), shape
        except ValidationError:
            continue
