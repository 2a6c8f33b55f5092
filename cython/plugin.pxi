cdef extern from "edgedl/plugin.h":
    enum: EDGEDL_MAX_RANK

    ctypedef struct edgedl_tensor:
        void* data
        int type, exponent, rank, size
        int shape[EDGEDL_MAX_RANK]

    ctypedef struct edgedl_attribute:
        const char* name
        int type, count
        const void* values

    ctypedef struct edgedl_call:
        const edgedl_tensor* inputs
        edgedl_tensor* outputs
        const edgedl_attribute* attributes
        int input_count, output_count, attribute_count

    ctypedef struct edgedl_operator:
        const char* name
        unsigned long long index_inputs

    ctypedef struct edgedl_plugin:
        int count
        const edgedl_operator* operators


cdef extern from "plugin_call.hpp" namespace "edgedl::detail":
    const char* settle_outputs(const edgedl_operator&, edgedl_call&)
    const char* compute_outputs(const edgedl_operator&, edgedl_call&)


cdef vector[const edgedl_plugin*] plugin_list(addresses) except *:
    cdef vector[const edgedl_plugin*] plugins
    for address in addresses:
        plugins.push_back(<const edgedl_plugin*><uintptr_t>address)
    plugins.push_back(NULL)
    return plugins


cdef void* address_of(array) except? NULL:
    cdef const uint8_t[::1] content = memoryview(array).cast("B")
    return <void*>&content[0]


cdef class PluginCall:
    """One use of a plugin's operator. Tensors are described as (type number, shape)."""

    cdef const edgedl_operator* op
    cdef edgedl_call call
    cdef vector[edgedl_tensor] inputs, outputs
    cdef vector[edgedl_attribute] attributes
    cdef list attribute_storage

    def __cinit__(self, uintptr_t plugin, int index, list inputs, list attributes, int outputs):
        """`attributes` are (name, type number, values and a final zero). Settles the shapes."""
        self.op = &(<const edgedl_plugin*>plugin).operators[index]
        self.attribute_storage = attributes
        self.inputs.resize(len(inputs))
        self.outputs.resize(outputs)
        for position, (kind, shape) in enumerate(inputs):
            self.inputs[position].type, self.inputs[position].size = kind, 1
            self.inputs[position].rank = len(shape)
            for axis, size in enumerate(shape[:EDGEDL_MAX_RANK]):
                self.inputs[position].shape[axis] = size
                self.inputs[position].size *= <int>size
        for name, kind, values in attributes:
            self.attributes.push_back(
                edgedl_attribute(<bytes>name, kind, len(values) - 1, address_of(values))
            )
        self.call.inputs, self.call.input_count = self.inputs.data(), len(inputs)
        self.call.outputs, self.call.output_count = self.outputs.data(), outputs
        self.call.attributes, self.call.attribute_count = self.attributes.data(), len(attributes)
        raise_if_failed(settle_outputs(self.op[0], self.call))

    def output_types(self):
        return [
            (output.type, tuple([output.shape[axis] for axis in range(output.rank)]))
            for output in self.outputs
        ]

    def compute(self, list inputs, list outputs):
        """The arrays are contiguous, and have the types and shapes that were settled."""
        for position in range(self.inputs.size()):
            self.inputs[position].data = address_of(inputs[position])
        for position in range(self.outputs.size()):
            self.outputs[position].data = address_of(outputs[position])
        raise_if_failed(compute_outputs(self.op[0], self.call))


cdef raise_if_failed(const char* message):
    if message:
        raise LayerError(message.decode(errors="replace"), -1)


def plugin_operators(uintptr_t address):
    """Each operator's name, and the bit mask of its index inputs."""
    cdef const edgedl_plugin* plugin = <const edgedl_plugin*>address
    return [
        (plugin.operators[i].name.decode(errors="replace"), plugin.operators[i].index_inputs)
        for i in range(plugin.count)
    ]
