"""Finds a model's bytes in C source, as `xxd -i` and its like write them for TFLite Micro."""

import codecs
import re

from edgedl.errors import InputError, require

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/|^[ \t]*#(?:\\\r?\n|[^\n])*", re.S | re.M)
_ARRAY = re.compile(rf"\{{(?P<numbers>[^{{}}\"]*+)(?P<end>\}}|\Z)|(?P<text>(?:{_STRING}\s*)++)")
_NAME = re.compile(r"(\w+)\s*\[[^\]]*\][^=;]*=[\s{]*\Z")
_DECORATION = re.compile(r"\([a-z_0-9 ]*[a-z]\)|(?<=[0-9a-fA-F])[uUlL]+\b")  # casts and suffixes
_LENGTH = r"\b{}_(?:len|size|length)\s*=\s*(\d+)"


def model_bytes(content: bytes) -> bytes:
    # PowerShell saves what is redirected into a file as UTF-16.
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    source = content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    source = _COMMENT.sub(lambda match: match[1] or " ", source)
    if not re.search(r'[{"]', source):  # the bare numbers, for an #include between braces
        source = f"{{{source}}}"
    models: dict[bytes, str] = {}
    for array in _ARRAY.finditer(source):
        if (model := _model(array)) is not None:
            named = _NAME.search(source[max(array.start() - 400, 0) : array.start()])
            models[model] = name = named[1] if named else "the array"
            stated = re.search(_LENGTH.format(name), source)
            size = int(stated[1]) if stated else len(model)
            require(size <= len(model), f"{name} has {len(model):,} of its {size:,} bytes")
    require(
        models,
        "it holds no array with a TensorFlow Lite model: if it only declares one, give the "
        ".cc or .cpp file that has the bytes",
    )
    require(len(models) == 1, f"it holds several models, {', '.join(models.values())}: keep one")
    return next(iter(models))


def _model(array: re.Match[str]) -> bytes | None:
    """The array's bytes, if they start as a model does."""
    if array["text"]:
        text = "".join(part[1:-1] for part in re.findall(_STRING, array["text"]))
        content = re.sub(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", _unescaped, text)
        return content.encode("latin-1") if content[4:8] == "TFL3" else None
    entries = _DECORATION.sub("", array["numbers"]).strip().removesuffix(",").split(",")
    try:
        if bytes(map(_byte, entries[4:8])) != b"TFL3":
            return None
    except InputError:
        return None
    require(array["end"], "its array is cut short")
    return bytes(map(_byte, entries))


def _byte(entry: str) -> int:
    entry = entry.strip()
    if len(entry) > 2 and entry[0] == entry[-1] == "'":
        entry = str(ord(re.sub(r"\\(x\w+|[0-7]+|.)", _unescaped, entry[1:-1])[0]))
    try:
        number = int(re.sub(r"^0(?=\d)", "0o", entry), 0)
    except ValueError:
        number = 256
    require(-128 <= number < 256, f"its array holds {entry[:20]!r}, which is not a byte")
    return number & 0xFF


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] == "x" or code.isdigit():
        return chr(int(code.lstrip("x"), 16 if code[0] == "x" else 8) & 0xFF)
    return dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True)).get(code, code)
