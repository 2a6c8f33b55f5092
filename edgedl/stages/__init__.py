"""What a user may put before a network and after it, as operators of the same model."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from edgedl.core.frames import FITS, Camera
from edgedl.core.graph import Graph
from edgedl.core.numerics import Rounding
from edgedl.errors import require
from edgedl.files.disk import PathLike
from edgedl.stages.camera import camera_stage, picture_input
from edgedl.stages.detection import Limits
from edgedl.stages.joining import StageBuilder
from edgedl.stages.sound.stage import Listening


@dataclass(frozen=True)
class Stages:
    camera: str | None = None  # FORMAT:WxH
    fit: str | None = None  # how a frame or a photo gets the network's proportions
    bgr: bool = False  # the network was trained with blue first
    frontend: str | None = None  # NAME:SETTING=VALUE,... that makes features of sound
    detect: str | None = None  # the kind of detector, whose heads become a list of boxes
    min_score: float | None = None
    max_iou: float | None = None
    max_boxes: int | None = None
    classes: PathLike | Sequence[str] | None = None  # their names, or a file of those

    def __post_init__(self) -> None:
        require(self.fit in (None, *FITS), f"the fit must be one of {', '.join(FITS)}")
        require(
            self.camera or not self.bgr, "--bgr orders a camera's colours, so it needs --camera"
        )
        if self.camera is not None:
            Camera.parse(self.camera)
        if self.frontend is not None:
            Listening.parse(self.frontend)
            is_alone = not (self.camera or self.fit or self.detect)
            require(
                is_alone, "--frontend takes sound, so --camera, --fit and --detect cannot apply"
            )
        require(self.detect in (None, "yolo"), f"--detect takes yolo, not {self.detect!r}")
        limited = "--min-score, --max-iou and --max-boxes need --detect"
        require(self.limits == Limits() or self.detect, limited)

    @property
    def limits(self) -> Limits:
        given = {field.name: getattr(self, field.name) for field in fields(Limits)}
        return Limits(**{name: value for name, value in given.items() if value is not None})

    @property
    def _fit(self) -> str:
        """A detector has to see the whole frame."""
        return self.fit or ("letterbox" if self.detect else "crop")

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> "Stages":
        """Removes its own from among the quantizer's options."""
        return cls(**{f.name: options.pop(f.name) for f in fields(cls) if f.name in options})

    def front(self, network: Graph, rounding: Rounding) -> Graph | None:
        """The quantized stage that is to feed the float network."""
        if self.camera:
            stage = StageBuilder(picture_input(network, "--camera"), rounding)
            return camera_stage(stage, Camera.parse(self.camera), self._fit, self.bgr)
        return Listening.parse(self.frontend).stage(network, rounding) if self.frontend else None

    def prepared(self, network: Graph) -> Graph:
        """The float network, ready for its front stage."""
        if self.camera or self.fit or self.detect:
            option = "--camera" if self.camera else "--fit" if self.fit else "--detect"
            port = picture_input(network, option)
            if self.camera:  # raw bytes, even if nothing normalises them
                changed = replace(port, mean=(0.0,), std=(1.0,))
            else:
                changed = replace(port, stage={"kind": "picture", "fit": self._fit})
            network = replace(network, inputs=[changed if p is port else p for p in network.inputs])
        return network
