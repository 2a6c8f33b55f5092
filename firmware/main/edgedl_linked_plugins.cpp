// No plugins. `edgedl flash --plugin` replaces this file in its copy of the project.
#include "../ports/espidf/embedded.hpp"

const edgedl_plugin* const edgedl_linked_plugins[] = {nullptr};
