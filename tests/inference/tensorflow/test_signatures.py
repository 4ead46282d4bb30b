import pytest
import tensorflow as tf

from edformer.inference.tensorflow.signatures import load_signatures
from edformer.model.folder import read_folder


@pytest.mark.parametrize(("gpus", "full_precision"), [([], False), (["GPU:0"], True)])
def test_where_there_is_a_gpu_xla_is_asked_for_full_precision(model_path, monkeypatch, gpus, full_precision):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: gpus)
    try:
        signatures = load_signatures(read_folder(model_path))  # they keep the variables alive
        call = signatures["serving_default"]
        inputs = {
            name: tf.zeros([size or 16 for size in spec.shape], spec.dtype)
            for name, spec in call.structured_input_signature[1].items()
        }
        traced = tf.function(lambda named: call(**named), jit_compile=True, autograph=False)
        program = traced.experimental_get_compiler_ir(inputs)(stage="hlo")
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(True)
    products = [line for line in program.splitlines() if " dot(" in line]
    assert {"operand_precision={highest,highest}" in line for line in products} == {full_precision}
