"""The one reader of users' data. docs/data.md describes what it takes."""

from edgedl.files.data.csv_columns import Stated
from edgedl.files.data.dataset import Dataset
from edgedl.files.data.folders import read_data
from edgedl.files.data.reader import read_array

__all__ = ["Dataset", "Stated", "read_array", "read_data"]
