import subprocess
import sys

import numpy as np

from edformer.evaluation.scores import sigmoid
from edformer.logs.simulator import simulate
from edformer.model.folder import SAVED_MODEL, read_folder
from edformer.model.network import Inputs, Network
from edformer.model.variables import saved_trees
from edformer.training.growth import grow

WITHOUT_EDFORMER = """
import sys
sys.modules["edformer"] = sys.modules["lightgbm"] = None  # importing them now fails
import numpy as np, tensorflow as tf
signatures = tf.saved_model.load(sys.argv[1]).signatures
outputs = signatures["serving_default"](**np.load("inputs.npz"))
np.savez("outputs.npz", **{name: value.numpy() for name, value in outputs.items()})
print(*sorted(signatures))
print({spec.shape[1] for spec in signatures["serving_default"].structured_input_signature[1].values()})
"""


def test_the_export_opens_in_a_fresh_process_without_edformer_and_equals_the_network(model_path, tmp_path):
    folder = read_folder(model_path)
    featuriser, length = folder.featuriser(), folder.spec.window.length
    tokens = featuriser.history_tokens(simulate(1, length, seed=0).block(0).events)
    inputs = {**featuriser.tensors(tokens[None]), "position": np.arange(length, dtype=np.int32)[None]}
    np.savez(tmp_path / "inputs.npz", **inputs)
    command = [sys.executable, "-c", WITHOUT_EDFORMER, model_path / SAVED_MODEL]
    printed = subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert printed.splitlines() == ["prefill serving_default step window", "{128}"]

    network = Network(folder.preset, folder.spec, folder.vocabulary)
    grow(network, folder.vocabulary, folder)
    trees = saved_trees(folder)
    assert len(trees.leaves) > 0
    start = trees.logits(folder.spec, tokens)[None]
    expected = sigmoid(network.windows(Inputs(**inputs, start=start)).correct.numpy())
    with np.load(tmp_path / "outputs.npz") as outputs:
        np.testing.assert_allclose(outputs["answered_correctly"], expected, atol=1e-5)
        np.testing.assert_allclose(outputs["answer_probabilities"].sum(-1), 1, atol=1e-5)
