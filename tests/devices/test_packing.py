import numpy as np
import pytest

import edgedl
from edgedl.devices import connect
from edgedl.devices.packing import Packer


def test_repeats_of_earlier_data_are_not_sent_again():
    packer, data = Packer(), np.random.default_rng(0).bytes(1000)
    assert len(packer.pack(data)) >= 1000
    assert len(packer.pack(data)) < 50


def test_packed_data_arrives_whole_whatever_came_before():
    rng = np.random.default_rng(0)
    words = [rng.choice([0, 0, 0xA7, 1, 200], rng.integers(1, 300)).astype("u1") for _ in range(9)]
    words += [np.zeros(700, "u1"), np.full(400, 0xA7, "u1")]
    with connect() as device:
        for round in range(60):
            data = np.concatenate([words[i] for i in rng.integers(11, size=rng.integers(1, 30))])
            if round % 7 == 0:
                with pytest.raises(edgedl.InputError):
                    device.put("", data)
            device.put("x", data)
            np.testing.assert_array_equal(device.get("x").numpy(), data)
