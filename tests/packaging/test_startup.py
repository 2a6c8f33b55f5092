import subprocess
import sys


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "edgedl", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "verify" in result.stdout
    assert "click" in imported
    assert not imported & {"numpy", "onnx", "rich", "platformio"}
