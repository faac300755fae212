"""`extends`, `include`, overrides, and what they do to expectations."""

import pytest

import archspec

BASE = """
    input: [3, 8, 8]
    params: {width: 4, depth: 1}
    defaults: {conv: {bias: false}}
    blocks:
      cell: {layers: [conv: $width]}
    layers: [cell: {repeat: $depth, expect: [4, 8, 8]}]
    expect: {parameters: 12}
"""


@pytest.fixture(autouse=True)
def base(spec_file):
    return spec_file(BASE, "base.yaml")


def test_tables_merge_by_name_and_the_rest_replaces(network):
    checked = network(
        "extends: base\nparams: {width: 5}\ndefaults: {conv: {kernel: 3}}\ninput: [1, 5, 5]"
    )
    assert (checked.name, checked.output, checked.parameters) == ("spec", (5, 3, 3), 45)


@pytest.mark.parametrize(
    "change",
    ["params: {width: 5}", "input: [1, 4, 4]", "blocks: {cell: {layers: relu}}", "layers: relu"],
)
def test_a_change_ends_inherited_expectations_and_says_so(network, errors, change):
    assert "not checked" in network(f"extends: base\n{change}").waiver
    assert errors(f"extends: base\n{change}\nexpect: {{macs: 1}}")[0].code == "unmet-expectation"


def test_expectations_hold_while_nothing_differs(spec_file, errors):
    spec_file(BASE.replace("12", "13"), "base.yaml")
    for text, overrides in [
        ("extends: base", {}),
        ("extends: base\nparams: {width: 4}", {}),
        ("extends: base", {"params": {"width": 4}, "input": (3, 8, 8)}),
    ]:
        assert errors(text, **overrides)[0].code == "unmet-expectation"


def test_expectations_by_path(errors):
    (found,) = errors("extends: base\nexpect: {steps: {cell.0.conv: [5, 8, 8]}}")
    assert "`cell.0.conv` puts out 4×8×8" in found.message


def test_a_parameter_that_nothing_reads_is_an_error(errors):
    (found,) = errors("extends: base\nparams: {widht: 5}")
    assert (found.line, found.help) == (2, "did you mean `width`?")


def test_an_included_block_falls_back_on_its_own_file(network):
    text = "include: [base]\ninput: [2, 4, 4]\nlayers: cell"
    assert network(f"{text}\nparams: {{width: 3}}").parameters == 6  # without a bias
    assert network(f"{text}\ndefaults: {{conv: {{bias: true}}}}").parameters == 12
    assert network(text.replace("cell", "relu")).output == (2, 4, 4)


def test_includes_that_disagree(spec_file, errors):
    spec_file("blocks: {cell: {layers: relu}}", "other.yaml")
    assert errors("include: [base, other]\ninput: [2]\nlayers: cell")[0].code == "duplicate-name"


def test_a_neighbour_comes_before_a_shipped_spec_but_not_the_file_itself(spec_file, network):
    own = spec_file("extends: resnet18\nparams: {classes: 3}", "resnet18.yaml")
    assert archspec.load(own).output == (3,)
    assert network("extends: resnet18").output == (3,)


def test_specs_that_extend_each_other(spec_file, errors):
    spec_file("extends: spec", "base.yaml")
    (found,) = errors("extends: base")
    assert "spec.yaml → base.yaml → spec.yaml" in found.message


def test_the_resolved_spec_stands_alone(base, network, spec_file):
    checked = network("extends: base\nparams: {depth: 2}", params={"width": 6}, input=(1, 3, 3))
    base.unlink()
    again = network(checked.spec.to_yaml())
    assert (again.name, again.output, again.parameters) == ("spec", (6, 3, 3), checked.parameters)
    assert not again.warnings


def test_python_values_as_overrides(base):
    import numpy as np

    assert archspec.load(base, params={"width": np.int64(7)}, input=np.array([1, 2, 2])).output == (
        7,
        2,
        2,
    )
    with pytest.raises(archspec.SpecError, match="cannot be a value"):
        archspec.load(base, params={"width": object()})
