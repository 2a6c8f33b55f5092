"""Names, comments and numbers as C source. Users' text stays harmless text."""

import re
import textwrap

import numpy as np

from edgedl.core.numerics import Array

C_TYPES = {
    "uint8": "uint8_t",
    "int8": "int8_t",
    "int16": "int16_t",
    "int32": "int32_t",
    "int64": "int64_t",
    "float32": "float",
}
_RESERVED = re.compile(
    r"""alignas|alignof|and|and_eq|asm|assert|auto|bitand|bitor|bool|break|case|catch|char|class
    |co_await|co_return|co_yield|compl|concept|const|const_cast|consteval|constexpr|constinit
    |continue|decltype|default|delete|do|double|dynamic_cast|edgedl|else|enum|errno|explicit|export
    |extern|false|float|for|friend|goto|if|inline|int|linux|long|main|mutable|namespace|new|noexcept
    |not|not_eq|NULL|nullptr|operator|or|or_eq|private|protected|public|register|reinterpret_cast
    |requires|restrict|return|short|signed|sizeof|static|static_assert|static_cast|std|struct|switch
    |template|this|thread_local|throw|true|try|typedef|typeid|typename|typeof|union|unix|unsigned
    |using|virtual|void|volatile|while|xor|xor_eq|(u?int|char)\d+_t|size_t|wchar_t""",
    re.VERBOSE,
)


def identifier(text: str) -> str:
    """A name that C and C++ accept, and that is no keyword. Different texts may give one name."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_") or "unnamed"
    return f"n_{name}" if name[0].isdigit() or _RESERVED.fullmatch(name) else name


def comment(text: str) -> str:
    """The text as one line, without markers, that cannot end or extend either kind of comment."""
    return re.sub(r"[^ -~]|\\|(?<=\*)/|(?<=/)\*|(?<=\?)\?", "_", text)


def string_literal(text: str) -> str:
    """The text's UTF-8 bytes, whatever the compiler takes its sources' encoding to be."""
    escaped = (  # two question marks could start a trigraph
        f"\\{chr(byte)}" if byte in b'"\\?' else chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return f'"{"".join(escaped)}"'


def array_literal(array: Array) -> str:
    """The elements in braces, flat, wrapped and exact. NaN and infinities need <math.h>."""
    numbers = map(_float_literal if array.dtype.kind == "f" else str, array.ravel().tolist())
    lines = textwrap.wrap(", ".join(numbers), 96, break_on_hyphens=False)
    return "{\n" + "".join(f"    {line}\n" for line in lines) + "}"


def _float_literal(value: float) -> str:
    text = str(np.float32(value))
    return {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}.get(text, f"{text}f")
