// Tiles of 32-bit sums for 32 registers.
#include "conv_tile.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

constexpr TileVariant variants[] = {tile<NarrowSum, int8_t, 4, 4>()};

extern const Kernel conv_tile_kernel = kernel_of<Tiled, decltype(variants), variants>();

}  // namespace detail
}  // namespace edgedl
