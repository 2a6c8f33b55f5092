"""How the names of trained models' files end."""

C_SOURCE = (".h", ".hpp", ".c", ".cc", ".cpp", ".cxx", ".inc", ".ino")  # holding a .tflite's bytes
TRAINED_MODEL = (".onnx", ".tflite", *C_SOURCE)
