"""The one reader of users' data. docs/inputs.md describes what it takes."""

from edgedl.files.data.dataset import Dataset
from edgedl.files.data.reader import read_array, read_data

__all__ = ["Dataset", "read_array", "read_data"]
