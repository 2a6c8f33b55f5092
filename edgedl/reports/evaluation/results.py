"""What an evaluation finds. Shares run from 0 to 1, and `asdict` gives the JSON form."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class LayerResult:
    name: str
    op: str  # "input" for one of the model's inputs
    dtype: str
    exponent: int
    weights: str | None  # their element type
    sqnr_db: float  # against the float model, so with the errors of all layers before it
    own_sqnr_db: float  # against the float layer on the same, quantized inputs
    saturated: float
    low: float  # the extremes that the layer computed, in steps of its type
    high: float


@dataclass(frozen=True)
class Advice:
    layer: str
    problem: str
    remedy: str


@dataclass(frozen=True)
class Precision:
    """A detector's average precision on one class."""

    name: str
    objects: int
    ap50: float
    ap: float


@dataclass
class Evaluation:
    samples: int
    classifies: bool = False  # the model is known to, so that its agreement means something
    # With labels:
    top1: float | None = None
    classes: list[str] | None = None
    confusion: list[list[int]] | None = None  # [label][prediction]
    # Of a detector: mean average precision at an overlap of 0.5, and over 0.5 to 0.95.
    map50: float | None = None
    map: float | None = None
    precisions: list[Precision] = field(default_factory=list)
    # With a float reference:
    reference_map50: float | None = None
    reference_map: float | None = None
    reference_top1: float | None = None
    agreement: float | None = None  # with its top class, or the share of its boxes that are found
    sqnr_db: float | None = None  # of the worst output
    outputs: dict[str, float] = field(default_factory=dict)  # each one's SQNR
    column_sqnr_db: float | None = None  # of the worst column's variation, as quantize measures it
    column: str | None = None  # which that is
    layers: list[LayerResult] = field(default_factory=list)
    worst: list[Advice] = field(default_factory=list)

    def headlines(self) -> list[tuple[str, str]]:
        """The main figures, as people read them."""
        shares = {
            "top-1": self.top1,
            "float top-1": self.reference_top1,
            "mAP50": self.map50,
            "mAP50-95": self.map,
            "float mAP50": self.reference_map50,
            "float mAP50-95": self.reference_map,
            "agreement": self.agreement if self.classifies else None,
        }
        lines = [("samples", f"{self.samples:,}")]
        lines += [(name, f"{share:.2%}") for name, share in shares.items() if share is not None]
        lines += [(f"SQNR of '{name}'", show_db(db)) for name, db in self.outputs.items()]
        if self.column_sqnr_db is not None:
            lines.append(("worst column", f"{show_db(self.column_sqnr_db)} at {self.column}"))
        return lines


def show_db(decibels: float) -> str:
    return "exact" if decibels == float("inf") else f"{decibels:.1f} dB"
