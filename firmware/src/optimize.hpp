// Export puts this first in each C++ source. The Arduino IDE builds for size and takes
// no flags from a library, which would slow the kernels down.
#pragma once

#if defined(__GNUC__) && !defined(__clang__) && defined(__OPTIMIZE_SIZE__)
#pragma GCC optimize("O2")
#endif
