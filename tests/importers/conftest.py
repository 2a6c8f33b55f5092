import pytest

from tests.importers.onnx_nets import Net


@pytest.fixture
def net(tmp_path):
    return Net(tmp_path)
