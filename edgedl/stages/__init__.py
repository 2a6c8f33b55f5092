"""What a user may put before a network and after it, as operators of the same model."""

from dataclasses import dataclass, fields, replace
from typing import Any

from edgedl.core.frames import FITS, Camera
from edgedl.core.graph import Graph
from edgedl.core.numerics import Rounding
from edgedl.errors import require
from edgedl.stages.camera import camera_stage, picture_input
from edgedl.stages.joining import StageBuilder


@dataclass(frozen=True)
class Stages:
    camera: str | None = None  # FORMAT:WxH
    fit: str | None = None  # how a frame or a photo gets the network's proportions
    bgr: bool = False  # the network was trained with blue first

    def __post_init__(self) -> None:
        require(self.fit in (None, *FITS), f"the fit must be one of {', '.join(FITS)}")
        require(
            self.camera or not self.bgr, "--bgr orders a camera's colours, so it needs --camera"
        )
        if self.camera is not None:
            Camera.parse(self.camera)

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> "Stages":
        """Removes its own from among the quantizer's options."""
        return cls(**{f.name: options.pop(f.name) for f in fields(cls) if f.name in options})

    def front(self, network: Graph, rounding: Rounding) -> Graph | None:
        """The quantized stage that is to feed the float network."""
        if self.camera:
            stage = StageBuilder(picture_input(network, "--camera"), rounding)
            return camera_stage(stage, Camera.parse(self.camera), self.fit or "crop", self.bgr)
        return None

    def prepared(self, network: Graph) -> Graph:
        """The float network, ready for its front stage and with what follows it."""
        if self.camera or self.fit:
            port = picture_input(network, "--camera" if self.camera else "--fit")
            if self.camera:  # raw bytes, even if nothing normalises them
                changed = replace(port, mean=(0.0,), std=(1.0,))
            else:
                changed = replace(port, stage={"kind": "picture", "fit": self.fit})
            network = replace(network, inputs=[changed if p is port else p for p in network.inputs])
        return network
