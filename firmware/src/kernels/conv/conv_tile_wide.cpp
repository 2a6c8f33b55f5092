// Tiles of 64-bit sums.
#include "conv_tile.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

constexpr TileVariant variants[] = {tile<WideSum, int16_t, 2, 4>(), tile<WideSum, int16_t, 4, 1>(),
                                    tile<WideSum, int16_t, 1, 4>(), tile<WideSum, int8_t, 2, 4>(),
                                    tile<WideSum, int8_t, 4, 1>(),  tile<WideSum, int8_t, 1, 4>()};

extern const Kernel conv_tile_wide_kernel = kernel_of<Tiled, decltype(variants), variants>();

}  // namespace detail
}  // namespace edgedl
