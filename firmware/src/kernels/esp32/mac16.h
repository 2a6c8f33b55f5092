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

// A Header and a Filter start alike.
#define RECORD_BIAS_LOW 0
#define RECORD_BIAS_HIGH 4
#define RECORD_SHIFT 5

// Header and Strip, in mac16_strip.hpp.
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

// Filter and Tile, in mac16_depthwise.cpp.
#define FILTER_WEIGHTS 6

#define TILE_FILTERS 0
#define TILE_FILLS 4
#define TILE_X 8
#define TILE_Y 12
#define TILE_CHANNELS 16
#define TILE_MULTIPLIER 20
#define TILE_KIND 24
#define TILE_FILTER_BYTES 28
#define TILE_ROUNDS 32
#define TILE_PLANE 36
#define TILE_QUADS 40
#define TILE_INSIDE 44
#define TILE_INSIDE_END 48
#define TILE_COLUMNS 52
#define TILE_X_STEP 56
#define TILE_X_SKIP 60
#define TILE_INSIDE_SKIP 64
#define TILE_OUT_COLUMNS 68
#define TILE_Y_STEP 72
#define TILE_Y_SKIP 76
#define TILE_NEXT_ROW 80
#define TILE_NEXT_WINDOW 84
#define TILE_WINDOWS_SKIP 88
#define TILE_WINDOWS_END 92
#define TILE_LOW 96
#define TILE_HIGH 100

// The bits of a tile's kind.
#define KIND_INT8_X 0
#define KIND_INT16_X 1
#define KIND_INT16_Y 2
#define KIND_ANY_WINDOW 3
