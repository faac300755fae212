"""The stage table, and the same figures as data."""

from typing import Any

from archspec.diagnostics import printable
from archspec.network import Network, Repeat
from archspec.ops import show


def summary(network: Network) -> dict[str, Any]:
    return {
        "name": network.name,
        "input": network.input,
        "output": network.output,
        "parameters": network.parameters,
        "macs": network.macs,
        "layers": [
            {
                "path": n.path,
                "op": n.kind,
                "output": n.output,
                "parameters": n.parameters,
                "macs": n.macs,
            }
            for n in network.layers
        ],
        "diagnostics": [warning.as_dict() for warning in network.warnings],
    }


def stage_table(network: Network) -> str:
    lines = [printable(network.name)]
    for node in network.root.members():
        name = f"{node.name}" + (f" ×{len(node.steps)}" if isinstance(node, Repeat) else "")
        lines.append(f"{name:<24}{show(node.output):>16}{node.parameters:>14,}{node.macs:>18,}")
    lines.append(
        f"{'total':<24}{show(network.output):>16}{network.parameters:>14,}{network.macs:>18,}"
    )
    return "\n".join(lines)
