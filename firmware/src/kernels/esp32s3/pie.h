// What the C++ and the assembly of the ESP32-S3's vector unit (PIE) share.
#pragma once

#include "../assembly.h"

// Elsewhere the assembly files are empty, and the scalar twins run.
#if defined(__XTENSA__) && defined(CONFIG_IDF_TARGET_ESP32S3)
#define EDGEDL_PIE 1
#else
#define EDGEDL_PIE 0
#endif

#define PIE_SYMBOL(name) EDGEDL_PASTE(edgedl, _pie_##name)

// For the C++: an assembly routine, which is null where there is none, and a field that it reads.
#if EDGEDL_PIE
#define PIE_ROUTINE(name) PIE_SYMBOL(name)
#define PIE_FIELD(type, field, offset) static_assert(offsetof(type, field) == offset, #offset)
#else
#define PIE_ROUTINE(name) nullptr
#define PIE_FIELD(type, field, offset) static_assert(offset >= 0, #offset)
#endif

// Copy, in pie_copy.hpp.
#define COPY_FLIP 0
#define COPY_ADVANCE 4
#define COPY_SOURCE_STEP 8
#define COPY_TARGET_STEP 12

// Sweep, Run, Header and Vectors, in pie_sweep.hpp.
#define SWEEP_BLOCKS 0
#define SWEEP_COLUMNS 4
#define SWEEP_COLUMN_STEP 8
#define SWEEP_ROW_STEP 12
#define SWEEP_Y_STEP 16
#define SWEEP_TAP_STEP 20
#define SWEEP_TERMS 24
#define SWEEP_WIDE_OUTPUT 28
#define SWEEP_ROWS 32
#define SWEEP_RUN_COUNT 36
#define SWEEP_RECORDS 40
#define SWEEP_RUNS 44
#define SWEEP_VECTORS 48
#define SWEEP_X 52
#define SWEEP_Y 56
#define SWEEP_RESIDUAL 60

#define RUN_OFFSET 0
#define RUN_COUNT 4
#define RUN_BYTES 8

#define HEADER_SHIFT 40
#define HEADER_STEPS 41
#define HEADER_EARLY_SHIFT 42
#define HEADER_CARRIES 43
#define HEADER_X_OFFSET 44
#define HEADER_BYTES 48

#define VECTORS_ZEROS 0
#define VECTORS_LOW 64
#define VECTORS_HIGH 80
#define VECTORS_FLIP 96
#define VECTORS_LOWEST 112
#define VECTORS_KEPT_BITS 128

// Division, in pie_mean.cpp.
#define DIVISION_FACTOR 0
#define DIVISION_BIAS 4
#define DIVISION_DIVISOR 8
#define DIVISION_OFFSET 12
#define DIVISION_LOW 16
#define DIVISION_HIGH 20

// Constants, in pie_map.cpp.
#define MAP_LOW 0
#define MAP_HIGH 16
#define MAP_HALF 32
#define MAP_FACTORS 48
#define MAP_SIGN 64
#define MAP_TO_SEGMENT 80
#define MAP_WITHIN_SEGMENT 96
#define MAP_TABLE 112
