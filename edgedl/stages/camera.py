"""The front stage that makes a network's picture of a camera's frame."""

from edgedl.core.frames import PADDING, Camera, PictureLayout, picture_layout, place
from edgedl.core.graph import Graph, Port
from edgedl.errors import require
from edgedl.ops.frame import frame_attributes
from edgedl.stages.joining import StageBuilder


def picture_input(network: Graph, option: str) -> Port:
    pictures = [port for port in network.inputs if picture_layout(port)]
    shapes = {port.name: port.shape for port in network.inputs}
    if len(pictures) > 1:  # such as a picture and a table of features
        pictures = [port for port in pictures if len(port.shape) == 4]
    require(len(pictures) == 1, f"{option} needs one input that is a picture, not {shapes}")
    return pictures[0]


def camera_stage(stage: StageBuilder, camera: Camera, fit: str, bgr: bool) -> Graph:
    port = stage.fed
    layout = picture_layout(port)
    assert layout
    require(layout.channels != 4, f"'{port.name}' has 4 channels, and a camera gives 1 or 3")
    require(layout.channels == 3 or not bgr, f"'{port.name}' is grey, so --bgr cannot apply")
    colours = "gray" if layout.channels == 1 else "bgr" if bgr else "rgb"
    attrs = frame_attributes(
        camera.format, place(camera.size, layout.size, fit), layout.size, colours
    )
    frame = stage.start(
        camera.shape, "uint8", 0, {"kind": "camera", "format": camera.format, "fit": fit}
    )
    picture = stage.fixed("frame", "camera/picture", [frame], "uint8", 0, fill=PADDING, **attrs)
    if perm := _stored_order(port, layout):
        picture = stage.fixed("transpose", "camera/planes", [picture], "uint8", 0, perm=perm)
    return stage.finish(picture)


def _stored_order(port: Port, layout: PictureLayout) -> list[int] | None:
    """The axes of [1, height, width, channels] as the chip stores them, unless that is so."""
    sizes = (1, layout.height, layout.width, layout.channels)
    source = [
        axis for axis in ([3, 1, 2] if layout.channels_first else [1, 2, 3]) if sizes[axis] > 1
    ]
    long_axes = [axis for axis, size in enumerate(port.shape) if size > 1]
    stored = [source[long_axes.index(a)] for a in port.perm or long_axes if a in long_axes]
    return None if stored == sorted(stored) else [a for a in range(4) if a not in stored] + stored
