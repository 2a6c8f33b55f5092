import numpy as np
import pytest
from PIL import Image


def smooth_photo(seed, size):
    coarse = np.random.default_rng(seed).integers(256, size=(4, 4, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(24):
        smooth_photo(seed, (64, 48)).save(folder / f"{seed}.png")
    return folder
