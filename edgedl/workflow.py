"""Quantizes a trained model or loads a quantized one, and reads data for it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from edgedl.core.batches import Data, as_samples, by_name, named_by_frames
from edgedl.core.graph import Graph, Shape
from edgedl.core.numerics import Array
from edgedl.core.sound import require_samples
from edgedl.core.targets import chip_named
from edgedl.errors import InputError, require
from edgedl.files import container, model_file
from edgedl.files.disk import PathLike
from edgedl.files.suffixes import TRAINED_MODEL
from edgedl.host.plugins import Plugin, bind, load_plugins, operators_by_name
from edgedl.model import Model, graph_of
from edgedl.passes.validation import check_graph
from edgedl.stages import Stages
from edgedl.stages.camera import picture_input
from edgedl.stages.detection import heads_of, seen_port, with_detection
from edgedl.stages.joining import join, joined_inputs, pass_through
from edgedl.stages.naming import class_names
from edgedl.stages.sound.stage import Listening, clip_graph

# Imported late, so that loading a quantized model does not wait for ONNX.
if TYPE_CHECKING:
    from edgedl.files.data import Dataset, Stated
    from edgedl.quantizer import Options
    from edgedl.quantizer.recipe import Quantized

_DARKEST_BYTES = 8  # pictures whose brightest pixel is below this are normalised already


def quantize_model(
    path: PathLike,
    calibration: Data | PathLike | None,
    bits: int = 8,
    plugins: Iterable[PathLike] = (),
    *,
    input_shapes: Mapping[str, Shape] | None = None,
    state: Mapping[str, str] | None = None,
    constants: Mapping[str, Any] | None = None,
    columns: Sequence[str] | None = None,
    label: str | None = None,
    labels: Any = None,
    progress: Any = None,
    **options: Any,
) -> Model:
    """Quantizes an `.onnx` or `.tflite` file, given real inputs.

    Those are an array, a dict of them by name, or a data file. docs/quantization.md describes the
    options.
    """
    from edgedl.files.data import Stated
    from edgedl.quantizer import Options

    known = {field.name for field in fields(Options) + fields(Stages)}
    if unknown := sorted(options.keys() - known):
        raise InputError(f"unknown options {unknown}: there are {sorted(known)}")
    stages = Stages.taken_from(options)
    settings, stated = Options(bits=bits, **options), Stated(columns, label)
    reading = {"input_shapes": input_shapes, "state": state, "constants": constants}
    return quantize_file(
        path, calibration, settings, plugins, labels, progress, stated, stages, **reading
    )[0]


def quantize_file(
    path: PathLike,
    calibration: Data | PathLike | None,
    options: "Options",
    plugins: Iterable[PathLike] = (),
    labels: Any = None,
    progress: Any = None,
    stated: "Stated | None" = None,
    stages: Stages | None = None,
    **reading: Any,
) -> tuple[Model, "Quantized"]:
    """The model, and what the quantizer has to report of it. `reading` is for `import_float`."""
    from edgedl.files import data
    from edgedl.importers import advising_on_inputs, import_float, ultralytics_names
    from edgedl.quantizer.recipe import quantize

    loaded = load_plugins(plugins)
    stages = stages or Stages()
    with advising_on_inputs(path, reading.get("state"), reading.get("constants")):
        custom, detects = operators_by_name(loaded), bool(stages.detect)
        graph = stages.prepared(import_float(path, custom=custom, all_boxes=detects, **reading))
        heads = heads_of(graph) if detects else None
        graph, noted = (heads.graph, ultralytics_names(path)) if heads else (graph, None)
        names = class_names(stages.classes, noted, heads or graph)
        front = stages.front(graph, options.rounding)
        if isinstance(calibration, str | os.PathLike):
            dataset = data.read_data(calibration, joined_inputs(front, graph), stated, names)
            graph.inputs = dataset.naming(graph.inputs)
            calibration, labels = dataset.inputs, dataset.labels if labels is None else labels
        else:
            require(not stated, "the columns and the label can only be chosen from a CSV file")
            graph.inputs = named_by_frames(graph.inputs, calibration)
        require(calibration is not None or not stages.camera, "--camera needs data: give --calib")
        if front and calibration is not None:
            calibration = pass_through(front, graph, calibration)
            labels = None if front.states else labels  # a recording's class is not each step's
        if heads:
            options = _for_yolo(options, graph, calibration, is_stock=noted is not None)
        options = replace(options, plain_io=True) if front or heads else options
        result = quantize(graph, calibration, options, labels, progress)

    def completed(network: Graph) -> Graph:
        whole = join(front, network) if front else network
        if heads:
            whole = with_detection(replace(heads, graph=whole), stages.limits, seen_port(whole))
        first, *others = whole.outputs
        return replace(whole, outputs=[replace(first, classes=names), *others])

    if names and result.accuracy and not heads:
        result.accuracy = result.accuracy.of_classifier()
    result.graph = completed(result.graph)
    result.unwidened = result.unwidened and completed(result.unwidened)
    return Model(result.graph, loaded), result


def _for_yolo(options: "Options", graph: Graph, data: Data | None, is_stock: bool) -> "Options":
    """YOLO takes pixels from 0 to 1, so pictures of bytes have to be divided."""
    from edgedl.quantizer.plausibility import warn

    if data is None or any(map(_is_given, (options.mean, options.std))):
        return options
    port = picture_input(graph, "--detect")
    if as_samples(port, by_name(graph.inputs, data)[port.name]).max() < _DARKEST_BYTES:
        return options
    if is_stock:
        return replace(options, std=255)
    warn("the network gets pixels from 0 to 255: most YOLO models need --std 255, others --std 1")
    return options


def _is_given(numbers: object) -> bool:
    return bool(numbers) if isinstance(numbers, Mapping) else numbers is not None


def load(path: PathLike, plugins: Iterable[PathLike] = (), *, target: str | None = None) -> Model:
    """Loads an `.edl` file, or one of ESP-DL's `.espdl` files for the chip `target`."""
    chip = chip_named(target) if target else None
    loaded = load_plugins(plugins)
    suffix = Path(path).suffix.lower()
    if suffix in TRAINED_MODEL:
        raise InputError(f"{path} is not quantized yet: edgedl quantize makes an .edl file of it")
    if suffix == ".espdl":
        from edgedl.importers import espdl

        graph = espdl.read(path, chip)
    else:
        stored = container.load(path, "model")
        with container.reading(path):
            graph = model_file.decode(stored.record, stored.arrays, stored.version)
    with container.reading(path):
        adopt(graph, loaded)
        return Model(graph, loaded)


def read_data(
    path: PathLike, model: Model, *, columns: Sequence[str] | None = None, label: str | None = None
) -> "Dataset":
    """The samples in a file or a folder, as the commands read them for this model."""
    from edgedl.files import data

    require(isinstance(model, Model), "the model must come from edgedl.load")
    return data.read_data(path, graph_of(model).inputs, data.Stated(columns, label), model.classes)


def features(sound: ArrayLike, name: str, **settings: Any) -> Array:
    """What the front end `name` makes of one recording's int16 samples, exactly as the chip does.

    The result is float32, shaped (frames, features). docs/sound.md describes the settings.
    """
    # A function, as in librosa's ref=np.max, goes by its name.
    more = ",".join(f"{key}={getattr(value, '__name__', value)}" for key, value in settings.items())
    front = Listening.parse(f"{name}{',' if ':' in str(name) else ':'}{more}").front
    samples = np.asarray(sound)
    require(
        samples.ndim == 1, f"features takes one channel's samples, not the shape {samples.shape}"
    )
    require_samples(samples, "features")
    if not samples.size or not front.framing.frames_in(samples.size):
        return np.empty((0, front.width), np.float32)
    return np.asarray(Model(clip_graph(front, samples.size)).run(samples))


def adopt(graph: Graph, plugins: Sequence[Plugin]) -> None:
    """Makes a graph from a file fit for use."""
    bind(graph, plugins)
    check_graph(graph)
