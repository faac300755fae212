"""The figures as plain data, for JSON and CSV."""

from dataclasses import asdict
from typing import Any

from archspec.analysis.fields import Field, last_local_field
from archspec.analysis.memory import LEFT_OUT, Memory
from archspec.network import Layer, Network
from archspec.report.inspection import Inspection

Record = dict[str, Any]


def summary(network: Network) -> Record:
    return _summary(Inspection(network))


def full_record(inspection: Inspection) -> Record:
    """With a path, `layers` and `stages` are the block's, and the rest is the network's."""
    sizes, timings = inspection.sizes, inspection.timings
    timed = {"latency_ms": timings.total, "timing": timings.method} if timings else {}
    return _summary(inspection) | {
        **timed,
        "stages": stage_records(inspection),
        "sizes": None if sizes is None else [{"smallest": p.smallest, **asdict(p)} for p in sizes],
        "memory": memory_record(inspection.memory) | {"leaves_out": LEFT_OUT},
    }


def _summary(inspection: Inspection) -> Record:
    network, fields = inspection.network, inspection.fields
    inside = (node for own in inspection.top.nodes for node in own.walk())
    return {
        "name": network.name,
        "description": network.description,
        "input": network.input,
        "output": network.output,
        "inputs": {name: node.output for name, node in network.inputs.items()},
        "outputs": {name: node.output for name, node in network.outputs.items()},
        "parameters": network.parameters,
        "macs": network.macs,
        **_field(last_local_field(fields)),
        "layers": [
            {
                "path": layer.path,
                "op": layer.kind,
                "input": layer.input,
                "output": layer.output,
                "parameters": layer.parameters if isinstance(layer, Layer) else 0,
                "macs": layer.own_macs,
                **_field(fields[layer]),
                "file": layer.span.source.name,
                "line": layer.span.line,
            }
            for layer in inside
            if isinstance(layer, Layer) or layer.own_macs
        ],
        "waived_expectations": network.waived,
        "diagnostics": [warning.as_dict() for warning in network.warnings],
    }


def stage_records(inspection: Inspection) -> list[Record]:
    """Return a record for each row of the table. A row's children add up to that row."""
    return [
        {
            "path": row.part.path,
            "name": row.name.replace("–", "-"),
            "op": row.part.node.kind,
            "depth": len(row.lasts),
            "repeats": row.part.times,
            "output": row.part.nodes[-1].output,
            "parameters": row.part.parameters,
            "macs": row.part.macs,
            **_field(inspection.fields[row.part.nodes[-1]]),
            **({"latency_ms": inspection.timings.of(row.part)} if inspection.timings else {}),
        }
        for row in inspection.rows
    ]


def memory_record(memory: Memory) -> Record:
    figures = ("total", "weights", "gradients", "optimizer_state", "activations", "largest_batch")
    return memory.training._asdict() | {name: getattr(memory, name) for name in figures}


def _field(field: Field) -> Record:
    def plain(sizes: tuple[float, ...]) -> tuple[float, ...] | None:
        return tuple(int(size) if size % 1 == 0 else round(size, 4) for size in sizes) or None

    size = "all" if field.is_global else plain(field.size)
    return {"stride": plain(field.stride), "receptive_field": size}
