"""`edgedl check`, `assert_close`, and quantizing an array file."""

import json
import shutil
import subprocess

import numpy as np
import pytest

from edgedl import InputError, Tensor
from edgedl.files import c_text, tensor_file
from edgedl.testing import assert_close

STORED = Tensor([[1, -20, 3], [4, 5, 127]], -2, dtype="int8")
LOG = "\nout | shape = (2, 3)\n1 -20 3 4 5 127 \n"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tensor_file.save("t.edl", STORED)


@pytest.fixture
def check_text(cli, tmp_path):
    def check(name, text, *options):
        (tmp_path / name).write_bytes(text.encode())
        return cli("check", name, "t.edl", *options)

    return check


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "1,-20,3\n4,5,127\n"),
        ("a.csv", "0.25\n-5\n0.75\n1\n1.25\n31.75\n"),
        ("a.txt", LOG),
        ("a.txt", LOG.replace(" ", "\u00a0")),
        ("a.log", f"rst:0x1\n\x1b[0;32mI (20) boot: 7\x1b[0m{LOG}42\n".replace("\n", "\r\r\n")),
        ("a.log", LOG.replace("\n", "\n12:00:01.250 -> ")),
        ("a.log", LOG.replace("3 4", "3\n4")),
        ("a.log", LOG.replace("127", "1W (90) wifi: 3 left\n27")),
        ("a", "t [1:3, 0:3] | exponent:-2 | shape = (4, 3)\n[[1 -20 3]\n [4 5 127]]\n"),
    ],
)
def test_text_is_read_as_people_have_it(check_text, name, text):
    assert check_text(name, text).exit_code == 0
    wrong = check_text(name, text.replace("-20", "-21").replace("-5", "-5.25"), "--json")
    assert wrong.exit_code == 1
    assert [found["index"] for found in json.loads(wrong.stdout)["first_mismatches"]] == [[0, 1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LOG[:-6], "6 elements, but 5 values"),
        (LOG.replace("127", "127 8"), "but 7 values"),
        (LOG.replace("4 5", "Guru Meditation"), "line 3: 'Guru'"),
        (LOG + LOG.replace("out", "in"), "--name: 'out' (line 2), 'in' (line 5)"),
        ("x | shape = (999999999, 999999999)\n1\n", "but 1 values"),
        ("hello", "print_all"),
    ],
)
def test_a_doubtful_log_is_refused(check_text, text, cause):
    result = check_text("a.log", text)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_name_picks_a_tensor(check_text):
    text = LOG + LOG.replace("out", "in").replace("127", "0")
    codes = [check_text("a.log", text, "--name", name).exit_code for name in ("out", "in", "no")]
    assert codes == [0, 1, 2]


def test_printed_floats_match_to_their_last_digit(check_text, capsys):
    real = np.float32([*np.random.default_rng(0).standard_normal(99), 69904.25, 0, np.nan, np.inf])
    Tensor(real).print_all()
    log = capsys.readouterr().out
    tensor_file.save("t.edl", Tensor(real))
    assert check_text("a.log", log).exit_code == 0
    assert check_text("a.log", log.replace("69904.2", "69904.1")).exit_code == 1
    assert check_text("a.csv", "\n".join(map(str, real))).exit_code == 0


def test_floats_that_print_as_whole_numbers_match_too(check_text):
    tensor_file.save("t.edl", Tensor([2.0000002, 123456.3]))
    assert check_text("a.log", " | shape = (2)\n2 123456 \n").exit_code == 0
    for other in (0.999999, np.inf):
        tensor_file.save("t.edl", Tensor([other]))
        assert check_text("a.log", " | shape = (1)\n1 \n").exit_code == 1


@pytest.mark.parametrize(
    ("other", "tolerance", "cause"),
    [
        (STORED.copy().flatten(), {}, r"shapes differ: \(6,\), expected \(2, 3\)"),
        (Tensor(STORED.numpy().astype("int16") * 2, -3), {"bias": 9}, "exponents differ"),
        (STORED.numpy() - 2, {"bias": 1}, r"\[0, 1\]: -22, expected -20"),
        (STORED.dequantize() + 0.2, {"atol": 0.19}, "6 of 6 real values"),
        (STORED.dequantize() * 1.1, {"rtol": 0.09}, "largest difference is 3.17"),
        (STORED.dequantize() * np.nan, {"atol": 1e9}, "nan"),
    ],
)
def test_differences(other, tolerance, cause):
    with pytest.raises(AssertionError, match=cause):
        assert_close(other, STORED, **tolerance)


def test_tolerances():
    assert_close(STORED.numpy() - 2, STORED, bias=2)
    assert_close(STORED.numpy() - 2, STORED, atol=0.5)
    assert_close(STORED.dequantize() + 0.25, STORED, bias=1)
    assert_close(STORED.dequantize() * 1.1, STORED, rtol=0.11)
    assert_close(Tensor(STORED.dequantize()), STORED, atol=1e-9)
    with pytest.raises(AssertionError):
        assert_close([1.0], [np.inf], rtol=1)
    with pytest.raises(InputError, match="atol"):
        assert_close(STORED, STORED, atol=np.nan)


def test_quantize_reports_exponent_noise_and_saturation(cli):
    np.save("x.npy", [[0.5, -1], [0.25, 2]])
    report = json.loads(cli("quantize", "x.npy", "-o", "x.edl", "--exponent", -7, "--json").stdout)
    assert tensor_file.load("x.edl") == Tensor([[64, -128], [32, 127]], -7, dtype="int8")
    assert (report["exponent"], report["saturated"]) == (-7, 1)
    assert report["sqnr_db"] == pytest.approx(10 * np.log10(5.3125 / (2 - 127 / 128) ** 2))
    assert "exponent -5" in cli("quantize", "x.npy", "-o", "x.edl").stdout
    assert cli("check", "x.edl", "x.npy").exit_code == 0


@pytest.mark.parametrize("values", [[1, np.nan], []])
def test_quantize_refuses_what_it_cannot_store(cli, tmp_path, values):
    np.save("x.npy", values)
    assert cli("quantize", "x.npy", "-o", "x.edl").exit_code == 2
    assert not (tmp_path / "x.edl").exists()


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no cc on the path")
def test_the_header_compiles_as_c(cli, tmp_path):
    np.save("x.npy", [[-1, 0.5]])
    assert cli("quantize", "x.npy", "-o", "2 w.h", "--bits", 16).exit_code == 0
    (tmp_path / "main.c").write_text(
        '#include "2 w.h"\nint main(void) { return !(N_2_W_EXPONENT == -15 && n_2_w_shape[1] == 2'
        " && n_2_w_data[0] == -32768 && n_2_w_data[1] == 16384); }"
    )
    subprocess.run(["cc", "-Wall", "-Werror", "main.c", "-o", "main"], check=True)
    assert subprocess.run([tmp_path / "main"]).returncode == 0


def test_c_text_is_harmless():
    assert [c_text.identifier(text) for text in ("a/b:0", "int", "é")] == [
        "a_b_0",
        "n_int",
        "unnamed",
    ]
    assert c_text.comment("a*/b/*??/\n\\") == "a*_b/_?_/__"
    assert (
        c_text.array_literal(np.float32([1, 1e-10, -np.inf])) == "{\n    1.0f, 1e-10f, -INFINITY\n}"
    )


def test_values_beyond_float32_are_not_quantized(cli, tmp_path):
    np.save(tmp_path / "x.npy", np.array([1e300, 1]))
    result = cli("quantize", tmp_path / "x.npy", "-o", tmp_path / "x.edl")
    assert result.exit_code == 2 and "1e+300, which is beyond float32" in result.stderr
