import numpy as np

from edformer.inference.fingerprints import FINGERPRINT_BYTES as SIZE
from edformer.inference.fingerprints import fingerprints


def test_any_bit_of_a_token_changes_its_fingerprint_and_no_other():
    tokens = np.random.default_rng(0).normal(size=(3, 133)).astype(np.float32)
    before = fingerprints(tokens)
    assert fingerprints(tokens[1:].copy()) == before[SIZE:]
    middles = {before[SIZE:-SIZE]}
    for column, bit in np.ndindex(133, 32):
        changed = tokens.copy()
        changed.view(np.uint32)[1, column] ^= 1 << bit
        after = fingerprints(changed)
        assert (after[:SIZE], after[-SIZE:]) == (before[:SIZE], before[-SIZE:])
        middles.add(after[SIZE:-SIZE])
    assert len(middles) == 1 + 133 * 32
