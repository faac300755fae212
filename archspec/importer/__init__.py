"""From a PyTorch model to a spec worth editing. Data moves through these files in this order:

sources, tracing              the model, and its calls as torch.export sees them
stand_ins                     layers that are traced as one call
reading, builder              those calls as a flat graph of our ops
sizes                         where it resizes to the size of another tensor
simplifying                   runs of ops become one, and scopes lose what needs no module
nesting, naming               the graph as a tree of steps, with the original's names
blocks                        one block for each class, which these draft:
  repeats                       runs of one block become `repeat`
  alignment                     matching steps of the instances share a slot
  drafting, block_parameters    what differs in a slot becomes a parameter
lifting                       the class count, the depths and the activation become `params`
key_table, document, writing  the YAML text
blame                         the module and the line that a refusal names
proof                         the built spec against the model
"""

from archspec.importer.api import Imported, import_model

__all__ = ["Imported", "import_model"]
