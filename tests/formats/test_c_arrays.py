"""A .tflite file's bytes in C source."""

import numpy as np
import pytest

import edgedl
from edgedl.importers.tflite.c_array import model_bytes
from tests.formats.tflite_writer import quantized_network

MODEL = quantized_network().content()
HEX = ",\n".join(
    ", ".join(f"{byte:#04x}" for byte in MODEL[at : at + 12]) for at in range(0, len(MODEL), 12)
)
XXD = f"unsigned char net[] = {{\n{HEX}\n}};\nunsigned int net_len = {len(MODEL)};\n"
SOURCES = {
    "xxd": XXD,
    "in a header": f"""// Made by "xxd" {{ isn't it }}
#ifndef NET_H
#define ALIGNED \\
    __attribute__((aligned(16)))
const char* labels[] = {{"yes", "http://no"}};
const float means[] = {{0.5f, 1, 2, 3, 4, 5, 6, 7, 8}};
extern "C" {{
alignas(8) const uint8_t net[{len(MODEL)}] PROGMEM ALIGNED = {{ /* 0x00, */ {HEX}, }};
}}
#endif""",
    "signed": f"const int8_t net[] = {{{str(np.frombuffer(MODEL, np.int8).tolist())[1:-1]}}};",
    "cast": f"char net[] = {{{','.join(f'(char){byte}U' for byte in MODEL)}}};",
    "a string": 'char net[] = "' + '"\n"'.join(f"\\x{byte:02x}" for byte in MODEL) + '";',
    "bare numbers": HEX,
}


@pytest.mark.parametrize("style", SOURCES)
def test_ways_to_write_it(style):
    assert model_bytes(SOURCES[style].encode()) == MODEL


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(encoding):
    assert model_bytes(SOURCES["in a header"].replace("\n", "\r\n").encode(encoding)) == MODEL


def test_it_gives_the_same_model_as_the_file(tmp_path):
    (tmp_path / "m.cc").write_text(XXD)
    (tmp_path / "m.tflite").write_bytes(MODEL)
    x = np.random.default_rng(0).normal(size=(3, 5, 5, 2))
    a, b = (edgedl.quantize_model(tmp_path / name, None).run(x) for name in ("m.cc", "m.tflite"))
    assert a.any() and np.array_equal(a, b)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("extern const unsigned char net[];", "only declares one"),
        (XXD[:200], "cut short"),
        (XXD.replace("0x00, 0x00,\n", "\n", 1), f"of its {len(MODEL):,} bytes"),
        (XXD.replace("\n}", ", 0x1g}"), "'0x1g', which is not a byte"),
        (XXD + XXD.replace("net", "other").replace("\n}", ", 0}"), "several models, net, other"),
    ],
    ids=lambda text: text if len(text) < 40 else "",
)
def test_refusals(source, cause):
    with pytest.raises(edgedl.InputError, match=cause):
        model_bytes(source.encode())
