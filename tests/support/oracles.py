"""Ways to run a network that do not go through the code generator."""

import functools
import operator

import torch
from ops.references import REFERENCES
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from archspec.network import Layer, Merge, Residual, Reuse, Use

OPERATORS = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}


def construct(call):
    """The module that an op's call describes."""
    namespace = {"nn": nn, "torch": torch}
    for helper in call.helpers:
        exec(helper, namespace)
    positional = [a.value for a in call.arguments if a.positional]
    named = {a.name: a.value for a in call.arguments if not a.positional and a.value != a.default}
    return eval(call.module, namespace)(*positional, **named)


def count_macs(model, x, **others):
    """PyTorch's own count, for each sample."""
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(x.clone(), **others)
    return counter.get_total_flops() // 2 // len(x)


def interpret(network, model, x):
    """Walk the tree as the language describes it, with the model's weights and each op's reference."""
    results = {network.inputs["input"]: x}

    def operand(use):
        return (
            model.get_submodule(use.target.path).weight if use.of_weights else results[use.target]
        )

    def run(node, x):
        if isinstance(node, Layer):
            others = {key: operand(use) for key, use in node.operands.items()}
            x = REFERENCES[node.kind](node.op, model.get_submodule(node.path), x, **others)
        elif isinstance(node, Use):
            x = results[node.target]
        elif isinstance(node, Reuse):
            x = run(node.again, x)
        elif isinstance(node, Merge):
            parts = [run(branch, x) for branch in node.branches]
            if isinstance(node, Residual):
                x = parts[1] + node.scale * parts[0]
            elif node.kind == "concat":
                x = torch.cat(parts, range(1, parts[0].dim())[node.axis])
            elif node.kind == "matmul":
                x = parts[0] @ (parts[1].mT if node.op.transpose else parts[1])
            else:
                x = functools.reduce(OPERATORS[node.kind], parts)
        else:
            for step in node.parts:
                x = run(step, x)
        results[node] = x
        return x

    run(network.root, x)
    outputs = {name: results[node] for name, node in network.outputs.items()}
    return outputs if len(outputs) > 1 else next(iter(outputs.values()))
