"""Prints every figure in docs/figures.md: `python -m benchmarks [accuracy] [chip] ...`."""

import sys
from importlib import import_module

PARTS = ("accuracy", "chip", "frames", "host", "sound", "streams", "sweep", "tensor", "xtensa")

for part in sys.argv[1:] or PARTS:
    if part not in PARTS:
        sys.exit(f"there is no benchmark '{part}': choose from {', '.join(PARTS)}")
    print(f"\n# {part}\n")
    import_module(f"benchmarks.{part}").main()
