"""One module for each command, which it offers as `command`.

They import the library inside their functions, so that `edgedl --help` answers at once.
"""
