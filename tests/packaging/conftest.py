from tests.support.offline_platformio import platformio, platformio_home

__all__ = ["platformio", "platformio_home"]
