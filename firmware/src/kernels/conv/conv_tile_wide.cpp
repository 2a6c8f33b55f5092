// Tiles of 64-bit sums.
#include "conv_tile.hpp"

namespace edgedl::detail {

using namespace conv;

constexpr TileVariant variants[] = {tile<WideSum, int16_t, 4, 2>, tile<WideSum, int16_t, 4, 1>,
                                    tile<WideSum, int16_t, 1, 4>, tile<WideSum, int8_t, 4, 2>,
                                    tile<WideSum, int8_t, 4, 1>,  tile<WideSum, int8_t, 1, 4>};

extern const Kernel conv_tile_wide_kernel = kernel_of<Tiled, variants>;

}  // namespace edgedl::detail
