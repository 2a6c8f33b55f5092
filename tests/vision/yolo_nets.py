"""Small detectors, ending as YOLO exports do. They find patches: red are class 0, green 1."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image, ImageDraw

STRIDES = (8, 16)
WIDTH, HEIGHT = 64, 48
COLOURS = [(250, 20, 20), (20, 250, 20)]


class Net:
    def __init__(self):
        self.nodes, self.constants = [], []

    def __call__(self, op, *inputs, **attrs):
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self.nodes.append(helper.make_node(op, names, [f"v{len(self.nodes)}"], **attrs))
        return self.nodes[-1].output[0]

    def _constant(self, numbers):
        array = np.asarray(numbers)
        array = array.astype("f4") if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def save(self, path, inputs, outputs, **notes):
        for name, value in outputs.items():
            self.nodes.append(helper.make_node("Identity", [value], [name]))
        given = [helper.make_tensor_value_info(name, 1, shape) for name, shape in inputs.items()]
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", given, results, self.constants)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        helper.set_model_props(model, notes)
        onnx.save(model, path)
        return path


def _heads(net, bins, classes):
    """A box is a little larger than its cell."""
    rng = np.random.default_rng(0)
    for stride in STRIDES:
        means = net("AveragePool", "images", kernel_shape=[stride] * 2, strides=[stride] * 2)
        sides = np.tile([1.0, 1.5, -4, -4][:bins], 4) * (0.55 if bins == 1 else 1)
        colours = np.zeros((classes, 3))
        colours[:2] = [[12, -6, -6], [-6, 12, -6]]
        yield (
            net("Conv", means, rng.normal(0, 0.1, (4 * bins, 3, 1, 1)), sides),
            net("Conv", means, colours[..., None, None], np.full(classes, stride / 8 - 9.0)),
        )


def write_yolo(path, ending="stock", bins=4, classes=2, **notes):
    net = Net()
    heads = list(_heads(net, bins, classes))
    inputs = {"images": (1, 3, HEIGHT, WIDTH)}
    if ending == "raw":
        outputs = {f"{n}{i}": v for i, h in enumerate(heads) for n, v in zip("bs", h, strict=True)}
        return net.save(path, inputs, outputs, **notes)

    def joined(side, channels):
        return net("Concat", *(net("Reshape", h[side], [1, channels, -1]) for h in heads), axis=2)

    sides, scores = joined(0, 4 * bins), net("Sigmoid", joined(1, classes))
    if bins > 1:
        shares = net("Transpose", net("Reshape", sides, [1, 4, bins, -1]), perm=[0, 2, 1, 3])
        means = net(
            "Conv", net("Softmax", shares, axis=1), np.arange(0.0, bins)[None, :, None, None]
        )
        sides = net("Reshape", means, [1, 4, -1])
    grids = [np.indices((HEIGHT // s, WIDTH // s))[::-1].reshape(2, -1) + 0.5 for s in STRIDES]
    strides = np.concatenate(
        [np.full(g.shape[1], 1.0 * s) for g, s in zip(grids, STRIDES, strict=True)]
    )
    middles = np.hstack(grids) + (0.25 if ending == "shifted" else 0)
    low = net("Sub", middles, net("Slice", sides, [0], [2], [1]))
    high = net("Add", middles, net("Slice", sides, [2], [4], [1]))
    parts = net("Div", net("Add", low, high), 2.0), net("Sub", high, low)
    boxes = net(
        "Mul", net("Concat", *((low, high) if ending == "picks" else parts), axis=1), strides
    )
    if ending == "normalised":
        boxes = net("Div", boxes, [[1.0 * WIDTH], [HEIGHT]] * 2)
    more = [net("Mul", sides, 10.0)] if ending == "pose" else []
    table = net("Concat", boxes, scores, *more, axis=1)
    if ending == "picks":
        table = net("TopK", net("ReduceMax", net("Slice", table, [4], [99], [1]), axes=[1]), [5])
        net.nodes[-1].output.append("indices")
    return net.save(path, inputs, {"output0": table}, **notes)


def write_data_set(folder, count, seed=0, part=""):
    """Photos of twice the network's size, each with patches on the grid, and their labels."""
    rng = np.random.default_rng(seed)
    for kind in ("images", "labels"):
        (folder / kind / part).mkdir(parents=True)
    for number in range(count):
        noise = rng.integers(90, size=(6, 8, 3), dtype=np.uint8)
        photo, lines = Image.fromarray(noise).resize((2 * WIDTH, 2 * HEIGHT)), ""
        for column in rng.permutation(4)[: number % 3]:
            kind, row, side = rng.integers(2), rng.integers(3), rng.choice([16, 32])
            x, y = 32 * column, 32 * row
            ImageDraw.Draw(photo).rectangle((x, y, x + side - 1, y + side - 1), COLOURS[kind])
            shares = np.array([x + side / 2, y + side / 2, side, side]) / (photo.size * 2)
            lines += f"{kind} {' '.join(map(str, shares))}\n"
        photo.save(folder / "images" / part / f"{number}.png")
        (folder / "labels" / part / f"{number}.txt").write_text(lines)
    return folder
