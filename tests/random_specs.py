"""Draws ops' arguments and whole specs at random. Arguments come from each op's own schema."""

from archspec.ops import OPS

BUILT_IN = {name: op for name, op in OPS.items() if op.__module__.startswith("archspec.ops")}


def draw(rng, schema, rank):
    if "anyOf" in schema:
        return draw(rng, rng.choice([s for s in schema["anyOf"] if s.get("type") != "null"]), rank)
    if "enum" in schema or "const" in schema:
        return rng.choice(schema.get("enum") or [schema.get("const")])
    match schema["type"]:
        case "boolean":
            return rng.random() < 0.5
        case "integer":
            least = schema.get("minimum", -2)
            return least + rng.choice([0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 7])
        case "number":
            return rng.choice([0.125, 0.25, 0.5])
        case "array":
            length = max(1, rng.choice([rank - 1, rank - 1, rank, rng.randint(1, 3)]))
            if schema["items"].get("minimum") == 0 and rng.random() < 0.5:
                return rng.sample(range(length), length)  # as `permute` needs
            return [draw(rng, schema["items"], rank) for _ in range(length)]
        case "object":
            key = rng.choice(sorted(schema["properties"]))
            return {key: draw(rng, schema["properties"][key], rank)}
    raise NotImplementedError(schema)


SCHEMAS = {name: op.model_json_schema() for name, op in BUILT_IN.items()}


def arguments(rng, name, rank, share=0.4):
    schema = SCHEMAS[name]
    return {
        key: draw(rng, field, rank)
        for key, field in schema["properties"].items()
        if key in schema.get("required", ()) or rng.random() < share
    }


def shape(rng):
    sizes = [rng.choice([1, 2, 3, 4, 5, 6, 8, 9]) for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 3]))]
    return [rng.choice([1, 2, 4, 4, 6, 8]), *sizes]


class SpecWriter:
    """Mostly steps that keep the shape, so that a good share of the specs fit."""

    def __init__(self, rng):
        self.rng = rng
        self.input = [rng.choice([2, 4]), *[rng.choice([6, 8, 9])] * rng.choice([1, 2, 2, 3])]
        self.blocks = {}
        self.count = 0
        self.indexed = False
        self.in_block = False

    def spec(self):
        rng = self.rng
        for name in ("cell", "unit")[: rng.randint(0, 2)]:
            self.in_block = True
            layers = self.steps(2, [])
            params = {
                "width": 4,
                "kernel": 3,
                "stride": 1,
                "flag": True,
                "act": "relu",
                "gain": 0.5,
            }
            self.blocks[name] = {"params": params | {"wide": "$width * 2"}, "layers": layers}
        self.in_block = False
        visible = []
        spec = {
            "input": self.input,
            "params": {"width": 4, "kernel": 1, "stride": 1, "flag": False, "act": "silu"}
            | {"gain": 0.25, "wide": 8},
            "blocks": self.blocks,
            "layers": self.steps(3, visible, most=5),
        }
        if visible and rng.random() < 0.25:
            spec["outputs"] = rng.sample(visible, rng.randint(1, min(3, len(visible))))
        return spec

    def steps(self, depth, visible, most=3):
        return [self.step(depth, visible) for _ in range(self.rng.randint(1, most))]

    def pick(self, *options, by_index=()):
        return self.rng.choice([*options, *(by_index if self.indexed else ())])

    def step(self, depth, visible):
        rng, common, indexed = self.rng, {}, self.indexed
        if rng.random() < 0.15:
            common["repeat"] = self.pick(0, 1, 2, 3, 3, "$stride + 1")
            self.indexed = True
        if rng.random() < 0.15:
            common["when"] = self.pick("$flag", "not $flag", "$stride > 1", by_index=["$i != 1"])
        named = rng.random() < 0.3
        inner = list(visible) if named or "repeat" in common else visible
        before = len(inner)
        kind, given = self.callee(depth, inner)
        self.indexed = indexed
        if "when" in common:
            del inner[before:]
        if named:
            self.count += 1
            common["name"] = name = f"{rng.choice(['n', 'out', 'x'])}{self.count}"
            found = [] if "repeat" in common else inner[before:]
            visible += [name, *(f"{name}.{path}" for path in found if inner is not visible)]
        return {kind: given | common}

    def callee(self, depth, visible):
        rng, roll = self.rng, self.rng.random()
        if depth and roll < 0.3:
            return self.container(depth - 1, visible)
        if self.blocks and roll < 0.5:
            options = {
                "width": self.pick(2, 4, 6, "$in", by_index=["2 + 2 * $i", "[4, 2, 8, 2][$i % 4]"]),
                "kernel": self.pick(1, 3, 5, "$kernel"),
                "stride": self.pick(1, 1, 2, by_index=["2 if $i == 0 else 1"]),
                "flag": self.pick(True, False, by_index=["$i == 0"]),
                "act": self.pick("relu", "tanh", "$act"),
                "gain": self.pick(1, 0.1, by_index=["$i / 4"]),
            }
            return rng.choice(sorted(self.blocks)), {
                k: v for k, v in options.items() if rng.random() < 0.4
            }
        if visible and roll < 0.6:
            return rng.choice(["use", "use", "reuse"]), {"step": rng.choice(visible)}
        if roll < 0.75:
            return "conv", self.conv(
                self.pick("$width", "$wide / 2", "$in", 4), self.pick(1, 1, "$stride")
            )
        if roll < 0.92:
            return rng.choice(["relu", "$act", "batch_norm", "identity", "dropout", "sigmoid"]), {}
        name = rng.choice(sorted(BUILT_IN))
        return name, arguments(rng, name, len(self.input), share=0.2)

    def conv(self, out, stride):
        padding = self.pick("half", "half", "same")
        return {
            "out": out,
            "kernel": self.pick(1, 3, "$kernel"),
            "stride": stride,
            "padding": padding,
        }

    def container(self, depth, visible):
        rng = self.rng
        kind = rng.choice(["sequence", "concat", "add", "multiply", "residual", "residual"])
        if kind == "sequence":
            return kind, {"layers": self.steps(depth, visible)}
        if kind == "residual":
            given = {"layers": self.steps(depth, visible), "scale": self.pick(1, 0.5, "$gain")}
            if rng.random() < 0.6:
                given["layers"].append({"conv": self.conv("$width", "$stride")})
                project = {"conv": {"out": "$width", "stride": "$stride"}}
                grouped = {"sequence": {"layers": [project, "batch_norm"]}}
                given[rng.choice(["project", "project", "shortcut"])] = rng.choice(
                    [project, grouped]
                )
            return kind, given
        count = rng.randint(1, 3)
        if rng.random() < 0.7:
            branches = [rng.choice([self.steps, self.step])(depth, visible) for _ in range(count)]
            return kind, {"branches": branches + ["identity"] * (rng.random() < 0.3)}
        self.count += 1
        return kind, {
            "branches": {
                f"b{self.count}_{k}": rng.choice([self.steps, self.step])(depth, list(visible))
                for k in range(count)
            }
        }
