"""Where the C++ sources are, and the table of kernels that host and chip share."""

import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries the firmware inside the package; a checkout has it alongside.
FIRMWARE = next(
    path for path in (_PACKAGE / "firmware", _PACKAGE.parent / "firmware") if path.is_dir()
)


@cache
def kernel_table() -> dict[str, str]:
    """Each kernel's name, with the module in `edgedl.ops` that lowers operators to it."""
    table = (FIRMWARE / "src" / "kernels.def").read_text("utf-8")
    rows = re.findall(r"^EDGEDL_KERNEL\((\w+), (\w+)\)", table, re.MULTILINE)
    return {kernel: module for module, kernel in rows}
