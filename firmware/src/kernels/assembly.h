// What every family of kernels in assembly needs: the chip, and names for its routines.
#pragma once

#if __has_include("sdkconfig.h")
#include "sdkconfig.h"
#endif

// Export defines `edgedl` as a name of the library's own, so that two can be in one program.
#define EDGEDL_PASTED(a, b) a##b
#define EDGEDL_PASTE(a, b) EDGEDL_PASTED(a, b)
