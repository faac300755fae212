"""What patches have done to the members of a module, for whatever matches two networks by name."""

from archspec.network.patching.places import Place
from archspec.network.tree import Node, Skipped


def patched_names(module: Node | None) -> set[str]:
    """The names of the members that patches have changed, brought in or taken out."""
    if module is None or module.place is None:
        return set()
    names = set(module.place.member_names)
    untouched = set()
    for node in module.members():
        if node.name and node.place and not isinstance(node, Skipped):
            names.add(node.name)
            is_brought = node.place.hidden_from != module.place.hidden_from
            if not (is_brought or node.place.patches_that("set")):
                untouched.add(node.name)
    return names - untouched


def names_with_patches_inside(module: Node) -> set[str]:
    return {
        node.name
        for node in module.members()
        if node.name and node.place and _has_patches_below(node.place)
    }


def _has_patches_below(place: Place) -> bool:
    return any(child.patches or _has_patches_below(child) for child in place.children.values())


def inserted_at(node: Node, module: Node) -> tuple[str, ...]:
    """Return where patches inserted a step in its module, such as `after bn3`, or else ()."""
    if node.place is None or module.place is None:
        return ()
    return node.place.insertions[len(module.place.insertions) :]
