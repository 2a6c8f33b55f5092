// What a build puts into the firmware, besides the app. The sources in main/ define it.
#pragma once

#include <cstddef>
#include <cstdint>

struct edgedl_plugin;

extern "C" const uint8_t* const edgedl_embedded_image;  // aligned to 16 bytes, or null
extern "C" const size_t edgedl_embedded_image_bytes;
extern "C" const edgedl_plugin* const edgedl_linked_plugins[];  // ends with a null pointer
