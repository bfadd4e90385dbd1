// RUN: %verify %s
#include <kc/tile.h>

// expected-error@+1 {{a tile of 262144 elements needs at least 16 warps, but 'kc::warps' gives 1}}
[[kc::tile_kernel, kc::warps(1)]] void fill(kc::TileOut<signed char, 512, 512> out) {
  out.store(kc::Tile<signed char, 512, 512>(1));
}
