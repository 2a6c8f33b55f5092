// Tiles of 32-bit sums and a single pixel, as dense layers have.
#include "conv_tile.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

constexpr TileVariant variants[] = {
    tile<NarrowSum, int8_t, 1, 16>(), tile<NarrowSum, int8_t, 1, 8>(),
    tile<NarrowSum, int8_t, 1, 5>(), tile<NarrowSum, int8_t, 1, 2>()};

extern const Kernel conv_tile_single_kernel = kernel_of<Tiled, decltype(variants), variants>();

}  // namespace detail
}  // namespace edgedl
