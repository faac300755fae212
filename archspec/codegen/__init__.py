"""Writes a checked network as PyTorch source: a class for each block, a loop for each repeat.

It works from the expanded tree, so the source is right by construction:

    parameters makes variants of the network, at other values of the spec's parameters
    lowering   each module becomes an instance: its members, and the statements of its forward
    channels   suggests formulas for channel counts
    templates  lowers every variant, and finds the steps that need an `if`
    classes    instances of the same form share a class, and their differences become arguments
    solver     finds, for each argument, a formula that gives every instance's value
    source     puts the file together
"""

from archspec.codegen.source import Generated, generate, generate_family

__all__ = ["Generated", "generate", "generate_family"]
