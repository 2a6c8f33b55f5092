"""How a quantized ONNX tensor's integers stand for real numbers."""

from dataclasses import dataclass, field

from edgedl.passes.builder import Builder


@dataclass(frozen=True)
class Grid:
    """real = (stored - zero) * scale. The graph holds the real numbers, until a node needs more."""

    scale: float
    zero: float
    levels: tuple[float, float] = field(default=(0, 255), compare=False)  # the first and the last

    def stored(self, builder: Builder, name: str, real: str) -> str:
        if self is DYNAMIC:
            return real
        steps = [["affine", 1 / self.scale, 0.0], ["round"], ["affine", 1.0, self.zero]]
        return builder.add("table", f"{name}/stored", [real], steps=steps)


# Chosen anew for each sample, so it clips nothing. Its integers are left as the real numbers.
DYNAMIC = Grid(1.0, 0.0)
