"""Fits a front end to a network's input: for whole clips, or step by step."""

import math
from dataclasses import dataclass

import numpy as np

from edgedl.core.graph import Graph, Port
from edgedl.core.numerics import Array, Rounding
from edgedl.errors import require
from edgedl.ops.steps import ClosedLoop
from edgedl.stages.joining import StageBuilder
from edgedl.stages.sound.conventions import front_end
from edgedl.stages.sound.front_ends import FrontEnd
from edgedl.stages.sound.settings import Settings

_MOST_SAMPLES = 1 << 24  # in one run of a model


@dataclass(frozen=True)
class Listening:
    """A front end, and how much sound one run is to take, if the user says."""

    text: str
    front: FrontEnd
    samples: int | None  # of a clip
    step: int | None

    @classmethod
    def parse(cls, text: str) -> "Listening":
        require(isinstance(text, str), "a front end is text, such as 'librosa:sr=16000,n_mels=40'")
        given = Settings(text)
        front = front_end(given)
        samples, step = (given.whole(key, None, 1, _MOST_SAMPLES) for key in ("samples", "step"))
        given.refuse_others()
        require(not (samples and step), "give samples for clips, or step for a stream")
        return cls(text, front, samples, step)

    def stage(self, network: Graph, rounding: Rounding) -> Graph:
        front, port = self.front, _features_input(network, self.front.width)
        stage, frames = StageBuilder(port, rounding), math.prod(port.shape) // front.width
        if network.states or self.step:
            levels = self._of_stream(stage, frames, bool(network.states))
        else:
            levels = self._of_clip(stage, frames)
        features = front.features(stage, levels)
        if _stores_bands_first(port, front):
            kind = stage.graph.types[features]
            features = stage.fixed(
                "transpose", "sound/by_band", [features], kind.dtype, kind.exponent, perm=[1, 0]
            )
        return stage.finish(features)

    def _start(self, stage: StageBuilder, samples: int, streams: bool) -> str:
        facts = {"frontend": self.text, "rate": self.front.framing.rate, "streams": streams}
        return stage.start((1, samples), "int16", 0, {"kind": "sound", **facts})

    def _of_clip(self, stage: StageBuilder, frames: int) -> str:
        framing = self.front.framing
        samples = self.samples or framing.clip_for(frames)
        found = framing.frames_in(samples)
        require(found == frames, f"{samples} samples give {found} frames, and it takes {frames}")
        clip = self._start(stage, samples, streams=False)
        return self.front.levels(stage, clip, frames, framing.lead, goes_on=False)

    def _of_stream(self, stage: StageBuilder, frames: int, has_state: bool) -> str:
        """A network with state takes each frame once. Another sees a window of the latest."""
        front, framing = self.front, self.front.framing
        whole = frames * framing.hop
        step = self.step or whole
        require(not self.samples, "the network has state, so it takes no clips: leave out samples")
        require(step == whole or not has_state, f"the network has state, so its step is {whole}")
        fits = step <= whole and step % framing.hop == 0
        require(fits, f"step must be a multiple of {framing.hop} samples, up to {whole}")
        remedy = front.whole_clip_setting(in_window=not has_state)
        require(not remedy, f"a stream has no whole clip to measure: train and run with {remedy}")

        # Frames wait until they are whole, in the groups that they form in a whole recording.
        grain = step if has_state else framing.hop
        overhang = max(framing.length - framing.hop, 0) - framing.lead
        history = max(math.ceil(overhang / grain), 0) * grain + framing.lead
        fresh = self._start(stage, step, streams=True)
        samples = _slid(stage, "sound/recent", np.zeros((1, history + step), np.int16), fresh, 1)
        levels = front.levels(stage, samples, step // framing.hop, 0, goes_on=True)
        if step == whole:
            return levels
        silence = ClosedLoop(stage.graph, exact=True).run({fresh: np.zeros((1, 1, step), np.int16)})
        return _slid(stage, "sound/window", np.tile(silence[levels][0, 0], (frames, 1)), levels, 0)


def _slid(stage: StageBuilder, name: str, initial: Array, fresh: str, axis: int) -> str:
    kind = stage.graph.types[fresh]
    old = stage.state(name, initial, kind.exponent)
    new = stage.fixed("slide", f"{name}/next", [old, fresh], kind.dtype, kind.exponent, axis=axis)
    return stage.carry(old, new)


def _features_input(network: Graph, width: int) -> Port:
    def fits(port: Port) -> bool:
        sides = [size for size in port.shape if size > 1] or [1]
        return sides[0] % width == 0 if len(sides) == 1 else len(sides) == 2 and width in sides

    fitting = [port for port in network.inputs if fits(port)]
    shapes = {port.name: port.shape for port in network.inputs}
    problem = f"the front end gives {width} features a frame, so it needs one input of such frames"
    require(len(fitting) == 1, f"{problem}, but the network has {shapes}")
    return fitting[0]


def _stores_bands_first(port: Port, front: FrontEnd) -> bool:
    """A flat input has frames first."""
    axes = [axis for axis, size in enumerate(port.shape) if size > 1]
    if len(axes) < 2:
        return False
    of_bands = [axis for axis in axes if port.shape[axis] == front.width]
    stored = [axis for axis in port.perm or axes if axis in axes]
    return stored[0] == of_bands[0 if front.bands_first else -1]


def clip_graph(front: FrontEnd, samples: int) -> Graph:
    """The front end alone, for a clip of this length."""
    frames = front.framing.frames_in(samples)
    stage = StageBuilder(Port("sound", "", (frames, front.width)), "half_up")
    clip = stage.start((1, samples), "int16", 0, {"kind": "samples"})
    levels = front.levels(stage, clip, frames, front.framing.lead, goes_on=False)
    return stage.finish(front.features(stage, levels))
