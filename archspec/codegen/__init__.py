"""Writes a checked network as PyTorch source: a class for each block, a loop for each repeat.

It works from the expanded tree, where every value is concrete. An expression from the spec is
written only where it gives each of those values, so a poor guess costs readability and never
correctness. Data moves through the files in this order:

    parameters     checks the spec at other values of its parameters, to make those arguments
    lowering       turns each module of the tree into an `Instance`, with its `members`
    forward        writes an instance's `forward`, with `wiring` for results that cross modules
    scope, channels  suggest `formulas` for each value, in a constructor's own variables
    grouping       puts instances of the same form into one class
    solver         picks, for each value, a formula that is right in every instance of the class
    constructors   writes the classes, under their `class_names`
    source         puts the file together, with the `initialisers`
"""

from archspec.codegen.source import Generated, generate, generate_family

__all__ = ["Generated", "generate", "generate_family"]
