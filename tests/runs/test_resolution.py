"""A run's network, size, classes and preprocessing travel with its weights, by every route."""

import json
import shutil

import pytest
import torch
from PIL import Image

import archspec
from archspec import ArchspecError
from archspec.network import check
from archspec.runs.migrations import stored_spec

pytestmark = pytest.mark.filterwarnings("ignore::archspec.exporter.ExportWarning")

SPEC = """
name: net
input: [3, 16, 16]
params: {classes: 1000, depth: 2, act: relu, drop: 0.1}
layers:
  - conv: {out: 4, kernel: 3, bias: false}
  - batch_norm
  - sequence: {name: body, repeat: $depth, layers: [conv, $act, dropout: $drop]}
  - global_avg_pool
  - linear: {name: fc, out: $classes}
"""


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    (file := tmp_path_factory.mktemp("spec") / "net.yaml").write_text(SPEC)
    return file


@pytest.fixture(scope="module")
def run(spec, photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return archspec.train(spec, photos, out, params={"act": "silu"}, input=(3, 8, 8), epochs=1)


@pytest.fixture(
    params=["folder", "best", "checkpoint", "best copied", "checkpoint copied", "export"]
)
def weights(request, run, tmp_path):
    kind, *copied = request.param.split()
    if kind == "export":
        return archspec.export(run, tmp_path / "exported.safetensors").path
    file = (
        run.path / {"folder": "", "best": "best.safetensors", "checkpoint": "checkpoint.pt"}[kind]
    )
    return shutil.copy(file, tmp_path) if copied else file


def test_every_command_gets_the_runs_network(spec, run, weights, photos, train, tmp_path, cli):
    assert archspec.predict(spec, photos / "val", weights=weights) == archspec.predict(
        run, photos / "val"
    )
    exported = archspec.export(spec, tmp_path / "out.safetensors", weights=weights)
    assert (exported.network.input, exported.classes) == ((3, 8, 8), run.classes)
    assert exported.preprocessing == run.preprocessing.model_dump()
    x = torch.randn(2, 3, 8, 8)
    assert torch.equal(archspec.build(spec, weights=weights).eval()(x), run.model()(x))
    assert json.loads(cli("build", spec, "--weights", weights, "--json").stdout)["weights"][
        "complete"
    ]

    further = train(spec, weights=weights)
    assert (further.network.params["act"], further.preprocessing) == ("silu", run.preprocessing)
    assert train(spec, weights=further).network.params["act"] == "silu"


def test_a_run_stands_for_its_spec_and_weights(run, train, spec, cli):
    assert "Loaded 11 of 11" in cli("build", run.path).stdout
    further = train(run, lr=1e-9)
    assert further.folder.manifest.weights["complete"]
    assert train(spec, weights=further).network.params["act"] == "silu"


def test_a_shipped_spec_takes_the_size_and_classes_of_a_variant(train, spec_file, tmp_path):
    variant = spec_file("{extends: squeezenet1_1, input: [3, 24, 24]}")
    run = train(variant, epochs=1)
    exported = archspec.export("squeezenet1_1", tmp_path / "out.safetensors", weights=run)
    assert (exported.network.input, exported.network.output) == ((3, 24, 24), (3,))
    assert train("squeezenet1_1", weights=run, epochs=1).network.input == (3, 24, 24)


def test_what_the_caller_says_or_edits_stands_in_training(run, spec, train, spec_file, capsys):
    assert train(spec, weights=run, input=(3, 12, 12)).network.input == (3, 12, 12)
    edited = spec_file(SPEC.replace("act: relu", "act: tanh"))
    assert train(edited, weights=run).network.params["act"] == "tanh"
    assert "is not the network that the weights were trained as" in capsys.readouterr().err


@pytest.mark.parametrize("change", ["depth=1", "depth=3", "act=tanh", "classes=5"])
def test_another_network_is_refused(run, spec, photos, tmp_path, cli, change):
    for source in ([run.path], [spec, "--weights", run.path]):
        for command in (
            ["eval", "--data", photos],
            ["export", "--out", tmp_path / "m.safetensors"],
        ):
            result = cli(*command, *source, "--set", change)
            assert result.exit_code == 1 and "is not the network" in result.stderr
    assert cli("export", run.path, "--set", change, "--out", tmp_path / "m.py").exit_code == 1
    assert not list(tmp_path.iterdir())


def test_what_only_acts_in_training_may_differ(run):
    assert archspec.evaluate(run, params={"drop": 0.5}).loss == run.best["loss"]


def test_bare_weights_of_a_deeper_network_are_refused(tmp_path, photos, spec, spec_file):
    torch.save(archspec.build(spec, {"depth": 3}).state_dict(), file := tmp_path / "deeper.pt")
    with pytest.raises(ArchspecError, match=r"(?s)larger network.*body\.2.*ignore_keys"):
        archspec.predict(spec, photos / "val", weights=file)
    allowing = spec_file(SPEC + "ignore_keys: [body.2.*]")
    assert len(archspec.predict(allowing, photos / "val", weights=file)) == 7


def test_a_spec_states_how_bare_weights_want_their_images(tmp_path, spec_file, cli):
    stating = spec_file(SPEC + "preprocessing: {mean: [0.5], std: [0.5]}")
    torch.save(archspec.build(stating).state_dict(), file := tmp_path / "bare.pt")
    prepare = archspec.Classifier(stating, weights=file).scorer.preprocessing
    assert prepare(Image.new("RGB", (20, 20), (255, 0, 0)))[:, 0, 0].tolist() == [1, -1, -1]
    assert (
        "did you mean `mean`" in cli("check", spec_file(SPEC + "preprocessing: {maen: [1]}")).stderr
    )
    for name in ("googlenet", "inception_v3", "inception_v4", "inception_resnet_v2_tf"):
        assert archspec.load(name).spec.preprocessing["mean"] == [0.5]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("spec.yaml", "act: silu", "act: tanh"),
        ("recipe.yaml", "seed: 0", "seed: 1"),
        ("run.json", "blue", "sky"),
    ],
)
def test_an_edited_run_is_refused_but_comments_do_no_harm(run, tmp_path, name, old, new):
    file = shutil.copytree(run.path, tmp_path / "run") / name
    file.write_text(file.read_text() + ("\n" if name == "run.json" else "# mine\n"))
    assert archspec.resume(file.parent).status == "finished"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(ArchspecError, match=f"{name} was edited"):
        archspec.resume(file.parent, epochs=2)
    if name != "recipe.yaml":
        with pytest.raises(ArchspecError, match="was edited"):
            archspec.export(file.parent, tmp_path / "net.py")


def test_a_size_that_scrambles_a_flattened_map_is_refused(train, network):
    run = train(network("{name: net, input: [3, 4, 8], layers: [conv: 2, flatten, linear: 3]}"))
    with pytest.raises(ArchspecError, match="flattens 2×8×4, and did 2×4×8"):
        archspec.evaluate(run, input=(3, 8, 4))


def test_an_exported_backbone_serves_as_weights_for_the_same(run, spec, tmp_path):
    first = archspec.export(run, tmp_path / "a.safetensors", outputs=["body"])
    again = archspec.export(spec, tmp_path / "b.safetensors", weights=first.path, outputs=["body"])
    assert again.network.output == (4, 6, 6)


def test_a_run_within_a_spec_is_held_to_its_network_and_keeps_its_classes(spec_file, tmp_path):
    inner = spec_file(
        """
        input: [3, 16, 16]
        params: {act: relu}
        layers: [conv: 4, $act, global_avg_pool, linear: 4]
        """,
        "inner.yaml",
    )
    run = archspec.train(inner, "shapes", tmp_path / "run", params={"act": "tanh"}, max_steps=2)
    outer = "{input: [3, 16, 16], layers: [spec: {file: inner, params: {act: %s}}]}"
    with pytest.raises(archspec.ArchspecError, match="not the network that"):
        archspec.evaluate(spec_file(outer % "relu"), "shapes", weights=run.path)
    scores = archspec.evaluate(spec_file(outer % "tanh"), "shapes", weights=run.path)
    assert scores.as_dict() == archspec.evaluate(run, "shapes").as_dict()


def test_a_shorter_position_table_gets_the_first_rows():
    small = {"depth": 1, "width": 12, "vocabulary": 9}
    state = archspec.build("gpt2", small).state_dict()
    with pytest.warns(UserWarning, match="its first 8 rows"):
        model = archspec.build("gpt2", small | {"context": 8}, (8,), state)
    assert model.wpe.weight.equal(state["wpe.weight"][:8])


def test_a_stored_spec_means_what_it_did_although_it_is_now_ambiguous():
    text = """
        input: [3, 8]
        layers: [add: [conv: {when: false}], linear: {out: 2 * $in, axis: -1}]
    """
    with pytest.raises(archspec.SpecError, match=r"(?s)ambiguous-branch.*ambiguous-in"):
        archspec.loads(text)
    assert check(stored_spec(text, "spec.yaml")).output == (3, 6)
