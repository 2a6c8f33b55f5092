// Tiles of 32-bit sums for 16 registers, or for few output channels.
#include "conv_tile.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

constexpr TileVariant variants[] = {tile<NarrowSum, int8_t, 4, 3>(),
                                    tile<NarrowSum, int8_t, 4, 2>(),
                                    tile<NarrowSum, int8_t, 4, 1>()};

extern const Kernel conv_tile_small_kernel = kernel_of<Tiled, decltype(variants), variants>();

}  // namespace detail
}  // namespace edgedl
