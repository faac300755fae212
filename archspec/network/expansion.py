"""One expansion of a whole spec, from its inputs to its outputs, errors and all."""

from archspec.diagnostics import Diagnostic, SpecError, fault, quote
from archspec.network.budget import OverLimit
from archspec.network.expand import Expander, Stop
from archspec.network.naming import Directory, descend, name_members
from archspec.network.patching.matching import Matcher
from archspec.network.patching.places import Place
from archspec.network.scope import LazyValue, Scope, setting
from archspec.network.site import Edits
from archspec.network.tree import Block, Input, Node, Skipped
from archspec.ops import Shape, show
from archspec.spec import Spec
from archspec.spec.names import check_word
from archspec.syntax import Value


class Expansion:
    """`edits` and `input` try out a change. Expectations do not apply to another `input`."""

    def __init__(self, spec: Spec, edits: Edits | None = None, input: Shape | None = None) -> None:
        self.spec = spec if input is None else spec.after_changing("input")
        self.edits, self.input = edits or {}, input
        if not spec.patches:
            self.run(self.spec, None)
        if spec.patches or self.expander.meets_patches:
            self.run_with_patches()

    def run_with_patches(self) -> None:
        """Expand the spec again after each round of patches is matched, until none is left."""
        matcher = Matcher()
        while True:
            # What is expected of the patched network does not hold on the way to it.
            is_patched = matcher.root.has_matched(len(self.spec.patches))
            self.run(self.spec if is_patched else self.spec.after_changing("patch"), matcher.root)
            patcher = self.expander.patcher
            if not (self.finished and self.spec.layers and patcher):
                return
            try:
                if not matcher.attach_next_round(self.root, patcher):
                    self.findings.add(*matcher.faults(self.root))
                    return
            except OverLimit as limit:
                self.findings.add(Diagnostic("limit", str(limit), self.spec.span))
                return

    def run(self, spec: Spec, place: Place | None) -> None:
        self.expander = Expander(spec, self.edits, place)
        self.findings = self.expander.findings
        self.findings.add(*spec.faults)
        self.params: dict[str, LazyValue] = {}
        self.scope = Scope(self.expander.budget, spec, self.params, {})
        self.root = Block(spec.name, spec.span, (), (), steps=[], params={}, place=place)
        self.inputs: dict[str, Node] = {}
        self.outputs: dict[str, Node] = {}
        self.finished = False
        try:
            self.expand()
            self.finished = True
        except OverLimit as limit:
            if not self.findings:  # or else the errors themselves may have used the budget up
                self.findings.add(Diagnostic("limit", str(limit), limit.span or spec.span))
        except Stop:
            pass

    def expand(self) -> None:
        spec, expander, root = self.spec, self.expander, self.root
        self.read_inputs_and_params(self.input)
        if spec.layers is None:
            help = None
            if spec.blocks:
                help = "a file with only `blocks` is for other specs to `include`"
            self.report(fault("missing-key", "the spec has no `layers`", spec.span, help=help))
            return
        if expander.patcher:
            expander.patcher.enter_spec(self.scope)
        expander.directory = Directory(self.inputs)
        with expander.directory.level():
            root.steps, root.output = expander.sequence(spec.layers, root.input, self.scope)
        try:
            name_members(root, numbered=False, place=root.place)
        except SpecError as error:
            self.report(error)
        self.read_outputs()

    def report(self, error: SpecError) -> None:
        self.expander.report(error, self.scope)

    def read_inputs_and_params(self, override: Shape | None) -> None:
        """The input may read parameters, and parameters may read `$in`, so they are bound twice."""
        self.bind_params()
        self.read_inputs(override)
        self.root.input = next((node.output for node in self.inputs.values()), ())
        self.scope = self.scope._replace(shape=self.root.input)
        self.bind_params()
        self.root.params = self.expander.values(self.params, self.scope)

    def bind_params(self) -> None:
        """Make each of the spec's parameters a lazy value in the current scope."""
        for name, value in self.spec.params.items():
            was_read = name in self.params and self.params[name].read
            self.params[name] = LazyValue(value, self.scope, read=was_read)
            if value.data is None:
                self.params[name].state = "failed"
                help = f"give it with `--set {name}=...`, or in a spec that extends this one"
                message = f"the parameter {quote(name)} needs a value"
                self.report(fault("missing-key", message, value.place, help=help))

    def read_inputs(self, override: Shape | None) -> None:
        given = self.spec.input
        if given is None or given.data == {}:
            help = "add one sample's shape, such as `input: [3, 224, 224]`"
            self.report(fault("missing-key", "the spec has no `input`", self.spec.span, help=help))
            return
        by_name = given.data if isinstance(given.data, dict) else {"input": given}
        for name, value in by_name.items():
            shape: Shape = ()
            try:
                check_word(name, value.place, "input")
                shape = override if override and not self.inputs else self.input_shape(value)
            except SpecError as error:
                self.report(error)
                if not self.findings:  # nothing else is unknown yet
                    self.report(fault("cycle", "the input is defined through `$in`", value.span))
            self.inputs[name] = Input("input", value.span, shape, shape, name=name, path=name)

    def input_shape(self, value: Value) -> Shape:
        shape: Shape = setting("input", LazyValue(value, self.scope))
        if len(shape) > 4:
            message = f"an input has up to 4 axes, not {len(shape)}: {show(shape[:8])}"
            raise fault("bad-shape", message, value.span, help="leave out the batch axis")
        return shape

    def read_outputs(self) -> None:
        wanted = self.spec.outputs
        if wanted is None:
            self.outputs["output"] = self.root
            return
        by_name = wanted.data
        if isinstance(by_name, list):
            by_name = {path.text: path for path in by_name}
        for name, path in by_name.items():
            try:
                node = descend(self.root, path.text.split("."), path.span)
                if not isinstance(node, Skipped):  # as for an auxiliary head that is switched off
                    self.outputs[name] = node
            except SpecError as error:
                self.report(error)
        if not (self.outputs or self.findings):
            self.report(fault("unknown-step", "none of the `outputs` is built", wanted.span))
