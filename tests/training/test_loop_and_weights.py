import numpy as np
import onnx
import pytest
import torch
from onnx.numpy_helper import to_array

from bladderwall.models import Network, shipped
from bladderwall.training import lettering, lumen, wall
from bladderwall.training.examples import reference_examples, simulated_examples
from bladderwall.training.loop import Schedule, fit
from bladderwall.training.networks import load_weights
from bladderwall.training.quantising import quantise
from bladderwall.training.sweeps import simulated_sweep


def samples(role):
    if role == "lettering":
        batches = lettering.LetteringBatches([simulated_sweep(0)], 2)
    else:
        kind = lumen.LumenBatches if role == "lumen" else wall.WallBatches
        batches = kind([(simulated_examples(2, linear_share=0.4), 1.0)], size=4)
    return batches(np.random.default_rng(0))[0]


def assert_alike(network, model, inputs):
    """Rounding to 8 bits leaves a little noise, where any other weights would give quite other maps."""
    for ours, theirs in zip(network(torch.from_numpy(inputs)), model.run(inputs), strict=True):
        ours = ours.detach().numpy()
        assert np.abs(ours - theirs).mean() < 0.05 * np.abs(ours).mean()


@pytest.mark.parametrize(("role", "recipe"), [("lumen", lumen), ("wall", wall), ("lettering", lettering)])
def test_the_trainable_weights_are_those_of_the_shipped_model(role, recipe):
    network = recipe.new_network().eval()
    load_weights(network, shipped(role).path)
    assert_alike(network, shipped(role), samples(role))


def test_a_model_in_8_bits_keeps_its_answers_and_its_role_and_takes_any_width(tmp_path):
    network, inputs = wall.new_network().eval(), samples("wall")
    load_weights(network, shipped("wall").path)
    wall.save(network, tmp_path / "exact.onnx")
    quantise(tmp_path / "exact.onnx", tmp_path / "wall.onnx", [inputs])
    model = Network(tmp_path / "wall.onnx")
    assert model.role == "wall"
    assert_alike(network, model, np.ascontiguousarray(inputs[:1, ..., :24]))


@pytest.mark.parametrize("role", ["lumen", "wall", "lettering"])
def test_no_two_products_overflow_16_bits_on_a_processor_without_vnni(role):
    graph = onnx.load(shipped(role).path).graph
    weights = {node.input[3] for node in graph.node if node.op_type == "QLinearConv"}
    largest = max(np.abs(to_array(each).astype(int)).max() for each in graph.initializer if each.name in weights)
    assert 2 * 255 * largest < 2**15


@pytest.mark.parametrize(("recipe", "kind"), [(lumen, lumen.LumenBatches), (wall, wall.WallBatches)])
def test_a_killed_run_resumes_to_the_same_weights(recipe, kind, tmp_path):
    batches = kind([(simulated_examples(3, linear_share=0.4), 1.0)], size=2)
    schedule = Schedule(6, checkpoint_every=2, orthogonal=recipe is lumen)

    def train(checkpoint, progress=None):
        torch.manual_seed(0)
        network = recipe.new_network()
        fit(network, batches, recipe.loss, schedule, checkpoint=checkpoint, progress=progress)
        return network.state_dict()

    def kill(done, steps, loss):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "run", kill)
    steps = []
    resumed, unbroken = train(tmp_path / "run", lambda done, *_: steps.append(done)), train(None)
    assert steps == [3, 4, 5, 6]
    assert all(torch.equal(resumed[name], unbroken[name]) for name in unbroken)


def test_the_reference_set_is_read_with_its_labels(shared_data):
    first = next(reference_examples(shared_data / "ultrasound/train"))
    outer, inner = first.wall.edges
    assert first.lumen.shape == first.pixels.shape
    assert 1 < (inner - outer)[:, 1].mean() * first.scale.y_mm < 6
