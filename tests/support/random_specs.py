"""Draws ops' arguments and whole specs at random. Arguments come from each op's own schema."""

from archspec import SpecError
from archspec.network import check
from archspec.ops import OPS
from archspec.spec.files import parse_spec
from archspec.syntax import dump_yaml

BUILT_IN = {name: op for name, op in OPS.items() if op.__module__.startswith("archspec.ops")}
STEP = object()  # stands for an argument that names another step
ON_TOKENS = (
    "attention",
    "gru",
    "lstm",
    "position_embedding",
    "sinusoidal_positions",
    "window_attention",
)


def draw(rng, schema, rank):
    if schema.get("format") == "step":
        return STEP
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


def arguments(rng, name, rank, share=0.4, step=lambda: "input"):
    """`step` gives each argument that names another step."""
    schema = SCHEMAS[name]
    drawn = {
        key: draw(rng, field, rank)
        for key, field in schema["properties"].items()
        if key in schema.get("required", ()) or rng.random() < share
    }
    return {key: step() if value is STEP else value for key, value in drawn.items()}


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
        steps = [*visible, "input"]
        given = arguments(rng, name, len(self.input), 0.2, lambda: rng.choice(steps))
        if name in ON_TOKENS:
            grid = {"grid": name == "window_attention"}
            layers = [{"tokens": grid}, {name: given}, {"feature_map": {"like": "input"}}]
            return "sequence", {"layers": layers}
        return name, given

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
        if rng.random() < 0.15:
            kind = rng.choice(["subtract", "matmul"])
            flag = {"broadcast" if kind == "subtract" else "transpose": rng.random() < 0.5}
            return kind, {"branches": [self.step(depth, visible) for _ in range(2)], **flag}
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


def checked(spec):
    """The network of a spec that is given as data, or None if it is faulty or large."""
    try:
        network = check(parse_spec(dump_yaml(spec), "random"), fixes=False)
    except SpecError:
        return None
    is_small = len(network.layers) < 150 and network.root.count_outputs() < 100_000
    return network if is_small and network.parameters < 200_000 else None


def classifier(rng, must_have):
    """A random classifier with the op `must_have`. Steps are drawn until they fit."""
    writer = SpecWriter(rng)
    while (
        not (found := checked(spec := writer.spec() | {"outputs": None})) or len(found.layers) > 40
    ):
        writer = SpecWriter(rng)
    if rng.random() < 0.5:
        spec = {
            "input": [rng.choice([2, 3, 4, 8, 12]), *[rng.choice([2, 4, 8])] * 2],
            "layers": ["identity"],
        }

    if must_have == "embedding":
        spec = {"input": [6], "layers": [{"embedding": {"count": 5, "out": 4}}, "feature_map"]}

    if must_have in ("crop", "position_embedding"):  # which few random sizes allow
        spec = {"input": [4, 2, 2], "layers": ["tokens" if must_have in ON_TOKENS else "identity"]}

    def extend(draw_steps, tries=30):
        for _ in range(tries):
            longer = spec | {"layers": spec["layers"] + draw_steps()}
            if checked(longer):
                spec.update(longer)
                return True
        return False

    def op(name, share=0.4):
        rank = len(checked(spec).output)
        step = "tied" if name == "tied_linear" else "input"
        return {name: arguments(rng, name, rank, share, lambda: step) if name in SCHEMAS else {}}

    def pool():
        sizes = {"kernel": rng.choice([2, 3]), "stride": rng.choice([2, 3]), "ceil_mode": True}
        return {rng.choice(["max_pool", "avg_pool"]): sizes | {"padding": rng.choice([0, 1])}}

    motifs = [
        lambda: [op(rng.choice(["conv", "standardized_conv", "conv_transpose"])), "batch_norm"],
        lambda: [{"conv": {"out": rng.choice([4, 8, 12]), "stride": 2}}, op("batch_norm")],
        lambda: [{"adaptive_avg_pool": rng.choice([1, 2])}, op("conv", 0.6)],
        lambda: [{"adaptive_max_pool": 2}, {"conv": {"kernel": 3, "padding": 1}}],
        lambda: [{"conv": {"kernel": 3, "padding": 1, "stride": rng.choice([1, 2])}}],
        lambda: [pool()],
        lambda: [{"conv": {"kernel": 3, "padding": 1, "stride": 2, "groups": "depthwise"}}],
        lambda: [{"concat": ["identity", [{"conv": 4}, "relu"]]}],
        lambda: [op(rng.choice(sorted(BUILT_IN)))],
    ]
    for motif in rng.sample(motifs, 3):
        extend(motif)
    rescues = ([], ["flatten"], ["flatten", {"linear": 16}, {"reshape": [4, 4]}])
    cube = ["flatten", {"linear": 64}, {"reshape": [4, 4, 4]}]
    rescues += (cube, [*cube, "tokens"], [*cube, {"tokens": {"grid": True}}])
    rescues += (["flatten", {"linear": 1}], ["flatten", {"linear": 4}, {"linear": TIED}])
    rescues += (cube,) * 8
    for rescue in rescues:
        if extend(lambda rescue=rescue: rescue, 1) and extend(lambda: [op(must_have)], 60):
            break
    extend(lambda: ["batch_norm"], 1)
    extend(lambda: ["flatten", {"linear": {"name": "fc", "out": 3}}, *rng.choice(ENDINGS)])
    return checked(spec)


TIED = {"name": "tied", "out": 4}
ENDINGS = [
    [],
    ["batch_norm"],
    ["softmax"],
    [{"reshape": [3, 1]}, "softmax", "flatten"],
    [{"multiply": ["identity", [{"linear": 3}, "softmax"]]}],
    [{"softmax": {"name": "shared"}}, {"linear": 3}, {"reuse": "shared"}],
]


def patches(rng, network, verbs=("set", "replace", "before", "after", "remove")):
    """One to three patches for steps of this network. Those that they bring keep the shape."""
    named = [node for node in network.root.walk() if node.is_module and node.path]
    steps = [
        "tanh",
        "batch_norm",
        {"conv": {"out": "$in"}},
        ["sigmoid", {"conv": {"out": "$in"}}],
        {"residual": [{"conv": {"out": "$in"}}, "relu"]},
    ]
    found = []
    for _ in range(rng.randint(1, 3) if named else 0):
        node, verb = rng.choice(named), rng.choice(verbs)
        parts = [rng.choice([part, part, part, "*"]) for part in node.path.split(".")]
        inner = rng.choice(list(node.walk())).kind
        where = rng.choice(
            [{"at": node.path}, {"at": ".".join(parts)}, {"at": node.path, "op": inner}]
        )
        if verb == "set":
            options = [("conv", {"kernel": 3, "padding": "half"}), ("residual", {"scale": 0.3})]
            options += [(kind, {"flag": rng.random() < 0.5}) for kind in ("cell", "unit")]
            kind, arguments = rng.choice(options)
            found.append({"op": kind, "set": arguments})
        else:
            found.append(where | {verb: True if verb == "remove" else rng.choice(steps)})
    return found
