"""Names for the generated classes. A block that needs several classes gives each another ending."""

from collections import defaultdict

from archspec.codegen.members import ModuleClass
from archspec.codegen.text import class_name, identifier

_MOST_COMPARED = 200  # classes of one block, so that the time stays linear


def name_classes(
    classes: list[ModuleClass], root: ModuleClass, taken: set[str]
) -> dict[ModuleClass, str]:
    """`taken` are the names that the file already defines."""
    namesakes: dict[str, list[ModuleClass]] = defaultdict(list)
    for module_class in sorted(classes, key=lambda each: -len(each.instances)):
        if module_class is not root:
            namesakes[module_class.preferred_name].append(module_class)

    preferred = {root: root.preferred_name}
    for name, (commonest, *others) in namesakes.items():
        clashes_with_root = class_name(name) == class_name(root.preferred_name)
        preferred[commonest] = f"{name}_block" if clashes_with_root else name
        compared = [commonest, *others][:_MOST_COMPARED]
        for module_class in others:
            preferred[module_class] = name + _ending(module_class, compared)

    names, taken = {}, set(taken)
    for module_class, name in preferred.items():
        names[module_class] = identifier(class_name(name), taken)
        taken.add(names[module_class])
    return names


def _ending(module_class: ModuleClass, namesakes: list[ModuleClass]) -> str:
    """Return a suffix that tells a class from its namesakes: an activation or an extra member."""
    own = module_class.instances[0]
    others = [other.instances[0] for other in namesakes if other is not module_class]
    words = [
        value
        for name, value in own.variables.items()
        if isinstance(value, str)
        and all(instance.variables.get(name) == value for instance in module_class.instances)
        and any(other.variables.get(name) != value for other in others)
    ]
    if words:
        return "".join(f"_{word}" for word in words)
    for name in own.members:
        if not name.isdigit() and all(name not in other.members for other in others):
            return f"_with_{name}"
    return ""
