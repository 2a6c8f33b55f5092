"""The slots that edgedl reads of each table in ESP-DL's FlatBuffer."""

from enum import IntEnum


class Model(IntEnum):
    GRAPH = 7
    METADATA = 8


class Entry(IntEnum):
    KEY = 0
    VALUE = 1


class Graph(IntEnum):
    NODES = 0
    INITIALIZERS = 2
    INPUTS = 4
    OUTPUTS = 5
    VALUES = 6
    TEST_INPUTS = 8
    TEST_OUTPUTS = 9


class Node(IntEnum):
    INPUTS = 0
    OUTPUTS = 1
    NAME = 2
    OP_TYPE = 3
    ATTRIBUTES = 5


class Attribute(IntEnum):
    NAME = 0
    TYPE = 3
    FLOAT = 4
    INT = 5
    STRING = 6
    INTS = 11


class AttributeType(IntEnum):
    """Not slots: the values of `Attribute.TYPE`."""

    FLOAT = 1
    INT = 2
    STRING = 3
    INTS = 7


class Tensor(IntEnum):
    DIMS = 0
    DATA_TYPE = 1
    FLOAT_DATA = 2
    INT32_DATA = 3
    INT64_DATA = 5
    NAME = 6
    DOC_STRING = 7
    RAW_DATA = 8
    DOUBLE_DATA = 11
    EXPONENTS = 13


class Value(IntEnum):
    NAME = 0
    TYPE = 1
    EXPONENTS = 3


class Type(IntEnum):
    VALUE = 1


class TensorType(IntEnum):
    ELEMENT_TYPE = 0
    SHAPE = 1


class Shape(IntEnum):
    DIMENSIONS = 0


class Dimension(IntEnum):
    VALUE = 0


class DimensionValue(IntEnum):
    NUMBER = 1
