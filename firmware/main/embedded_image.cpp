// No model. `edgedl flash MODEL` replaces this file in its copy of the project.
#include "../ports/espidf/embedded.hpp"

const uint8_t* const edgedl_embedded_image = nullptr;
const size_t edgedl_embedded_image_bytes = 0;
