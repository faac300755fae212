"""Specs as steps, branches that come and go, tokens, and ops that read other steps."""

from pathlib import Path
from types import MappingProxyType

import pytest
import torch
import torchvision

import archspec
from archspec import ArchspecError, SpecError

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = "params: {widths: [4, 8, 16, 32]}"


def codes(text, **params):
    with pytest.raises(SpecError) as caught:
        archspec.loads(text, params)
    return [diagnostic.code for diagnostic in caught.value.diagnostics], str(caught.value)


def within(options, *rest):
    steps = ", ".join([f"spec: {{name: encoder, file: resnet18, {options}}}", *rest])
    return f"{{input: [3, 64, 64], layers: [{steps}]}}"


@pytest.mark.parametrize(
    "options, output",
    [("head: false", (512, 2, 2)), ("until: layer2", (128, 8, 8)), ("params: {classes: 3}", (3,))],
)
def test_a_spec_is_a_step(options, output):
    assert archspec.loads(within(options)).output == output


@torch.no_grad()
def test_a_stride_names_the_stage_that_ends_there():
    theirs, x = torchvision.models.resnet18().eval(), torch.randn(1, 3, 70, 90)
    network = archspec.loads(within("head: true", "use: {step: encoder, stride: 8}"))
    ours = archspec.build(network, weights=theirs.state_dict()).eval()
    torch.testing.assert_close(ours(x), torch.nn.Sequential(*list(theirs.children())[:6])(x))
    _, text = codes(within("head: false", "use: {step: encoder, stride: 3}"))
    assert "`2`, `4`, `8`, `16` and `32`" in text


@pytest.mark.filterwarnings("ignore::archspec.runtime.weights.PartialLoadWarning")
def test_weights_for_one_of_two_specs(tmp_path):
    towers = [f"spec: {{name: {name}, file: resnet18, {SMALL}}}" for name in ("left", "right")]
    network = archspec.loads(f"{{input: [3, 32, 32], layers: [add: [{', '.join(towers)}]]}}")
    state = archspec.build("resnet18", {"widths": [4, 8, 16, 32]}).state_dict()
    torch.save(state, file := tmp_path / "epoch=3.pt")
    with pytest.raises(ArchspecError, match="fits `left` and `right` equally"):
        archspec.build(network, weights=file)
    with pytest.raises(ArchspecError, match="did you mean `right`"):
        archspec.build(network, weights=f"rigth={file}")
    one = archspec.build(network, weights=f"right={file}")
    assert torch.equal(one.right.fc.weight, state["fc.weight"])
    assert not torch.equal(one.left.fc.weight, state["fc.weight"])
    both = archspec.build(network, weights={"left": file, "right": state})
    assert torch.equal(both.left.fc.weight, both.right.fc.weight)


def test_a_spec_cannot_hold_itself(tmp_path):
    (file := tmp_path / "loop.yaml").write_text("{input: [4], layers: [spec: loop]}")
    with pytest.raises(SpecError, match="itself"):
        archspec.load(file)


def test_an_included_block_has_its_own_files_parameters():
    text = "{include: [resnet], input: [8, 4, 4], layers: [basic: 8]}"
    assert archspec.loads(text).parameters == 2 * (8 * 8 * 9 + 16)


def test_branches_are_switched_and_repeated():
    text = """
        input: [2, 4]
        params: {keep: true, count: 3}
        layers:
          concat:
            - branch: {when: $keep, layers: [conv: 10]}
            - branch: {repeat: $count, layers: [conv: $i + 1]}
    """
    assert archspec.loads(text).output == (16, 4)
    assert archspec.loads(text, {"keep": False, "count": 2}).output == (3, 4)


def test_a_plain_branch_that_is_switched_off_is_ambiguous():
    found, text = codes("{input: [2, 4], layers: [concat: [conv: 3, conv: {when: false}]]}")
    assert found == ["ambiguous-branch"] and "0.1.0" in text


def test_in_means_the_features_of_tokens_and_is_refused_after_a_permute():
    text = """
        input: [6, 5]
        blocks: {wide: {layers: [linear: {out: 4 * $in, axis: -1}]}}
        layers: [%s, wide]
    """
    assert archspec.loads(text % "tokens").output == (5, 24)
    found, message = codes(text % "permute: [1, 0]")
    assert found == ["ambiguous-in"] and '`out: "4 * $shape[-1]"` fits' in message


def test_an_expectation_keeps_tokens_tokens():
    text = "{input: [6, 5], layers: [tokens: {expect: [5, 6]}, linear: 3]}"
    assert archspec.loads(text).output == (5, 3)


def test_an_embedding_needs_integers():
    assert archspec.loads("{input: [5], layers: [embedding: {count: 9, out: 2}]}").integers
    _, message = codes("{input: [5], layers: [relu, embedding: {count: 9, out: 2}]}")
    assert "needs integers" in message


@torch.no_grad()
def test_a_causal_convolution_sees_no_later_sample():
    model = archspec.build(EXAMPLES / "wavenet.yaml", {"depth": 4}).eval()
    sound = torch.randint(256, (1, 50))
    other = torch.cat([sound[:, :30], 255 - sound[:, 30:]], 1)
    torch.testing.assert_close(model(sound)[..., :30], model(other)[..., :30])
    assert not torch.allclose(model(sound)[..., 30], model(other)[..., 30])


@torch.no_grad()
def test_a_transformer_passes_over_padding():
    model = archspec.build(EXAMPLES / "transformer.yaml", {"vocabulary": 50, "width": 16}).eval()
    source, target = torch.randint(50, (2, 9)), torch.randint(50, (2, 4))
    mask = (torch.arange(9) < 6).expand(2, 9)
    padded = model(source=source, target=target, source_mask=mask)
    torch.testing.assert_close(padded, model(source[:, :6], target, mask[:, :6]))


def test_load_takes_any_mapping_and_errors_show_their_diagnostics():
    given = MappingProxyType({"input": (4,), "layers": (MappingProxyType({"linear": 2}),)})
    assert archspec.load(given).parameters == 10
    with pytest.raises(SpecError) as caught:
        archspec.load({"input": [4], "layers": ["rleu"]})
    assert "did you mean `relu`" in repr(caught.value)
