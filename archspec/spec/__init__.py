"""A spec as its files give it: validated in structure, with `extends` and `include` applied."""

from archspec.spec.files import read_spec, shipped_specs
from archspec.spec.model import BlockDefinition, Spec

__all__ = ["BlockDefinition", "Spec", "read_spec", "shipped_specs"]
