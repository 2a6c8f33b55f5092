// What the C++ and the assembly of the ESP32's 16-bit multiply-accumulate unit (MAC16) share.
#pragma once

#include "../assembly.h"

// Elsewhere the assembly files are empty, and the twins run.
#if defined(__XTENSA__) && defined(CONFIG_IDF_TARGET_ESP32)
#define EDGEDL_MAC16 1
#else
#define EDGEDL_MAC16 0
#endif

#define MAC16_SYMBOL(name) EDGEDL_PASTE(edgedl, _mac16_##name)

// For the C++: an assembly routine, which is null where there is none, and a field that it reads.
#if EDGEDL_MAC16
#define MAC16_ROUTINE(name) MAC16_SYMBOL(name)
#define MAC16_FIELD(type, field, offset) static_assert(offsetof(type, field) == offset, #offset)
#else
#define MAC16_ROUTINE(name) nullptr
#define MAC16_FIELD(type, field, offset) static_assert(offset >= 0, #offset)
#endif

// The records of both kernels start alike.
#define RECORD_BIAS_LOW 0
#define RECORD_BIAS_HIGH 4
#define RECORD_SHIFT 5

// Header and Strip, in mac16_conv.cpp.
#define RECORD_RESIDUAL_SHIFT 6
#define RECORD_LATE_SHIFT 7
#define RECORD_WEIGHTS 8

#define STRIP_RECORDS 0
#define STRIP_Y 4
#define STRIP_RESIDUAL 8
#define STRIP_CHANNELS 12
#define STRIP_X 16
#define STRIP_EXPANDED 20
#define STRIP_RECORD_BYTES 24
#define STRIP_PIXELS 28
#define STRIP_DEPTH 32
#define STRIP_X_STEP 36
#define STRIP_PITCH 40
#define STRIP_LOW 44
#define STRIP_HIGH 48

// Filter and Band, in mac16_depthwise.cpp.
#define FILTER_WEIGHTS 6
#define FILTER_BYTES 24

#define BAND_FILTERS 0
#define BAND_X 4
#define BAND_Y 8
#define BAND_CHANNELS 12
#define BAND_PLANE 16
#define BAND_INSIDE 20
#define BAND_ROWS 24
#define BAND_COLUMNS 28
#define BAND_X_STEP 32
#define BAND_X_SKIP 36
#define BAND_INSIDE_SKIP 40
#define BAND_OUT_COLUMNS 44
#define BAND_Y_STEP 48
#define BAND_Y_BYTES 52
#define BAND_PITCH 56
#define BAND_STRIDE 60
#define BAND_ROW_SKIP 64
#define BAND_LOW 68
#define BAND_HIGH 72
