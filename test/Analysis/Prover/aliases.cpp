// A kernel is proved for the case that an input is an output too, and through views.
// RUN: %verify -ferror-limit=0 -Xclang -verify-ignore-unexpected=note %s
// RUN: %kcc -fsyntax-only -ferror-limit=0 -Xclang -verify=tile -Xclang -verify-ignore-unexpected=note -DTILES %s
// RUN: %kcc -fsyntax-only -Xclang -verify=host -Xclang -verify-ignore-unexpected=note -DHOST %s
// RUN: %kcc -fsyntax-only -Xclang -verify=pointers -Xclang -verify-ignore-unexpected=note -DPOINTERS %s
#include <kc/kc.h>

#include <optional>

using In = kc::Slice<float>;
using Out = kc::DisjointSlice<float>;

#if defined(TILES)

[[kc::tile_kernel]] void next_piece(kc::TileOut<float, 128> y, In x) {
  kc::may_alias(x, y);
  y.store(kc::load<128>(x, y.index(0) + 1)); // tile-error {{only its own piece}}
}

// The first output has one piece along axis 1, and so has the second.
[[kc::tile_kernel]] void beside_whole(kc::TileOut<float, 1, kc::whole> z,
                                      kc::TileOut<float, 1, 64> y, kc::Slice<float, 2> x) {
  kc::may_alias(x, y);
  y.store(kc::load_like(x, y) + z.load<1, 64>(0));
}

// Such an output fixes an index only if it is sure to be there.
template <class Beside>
[[kc::tile_kernel]] void first_columns(kc::TileOut<float, 1, 64> y, Beside z,
                                       kc::Slice<float, 2> x) {
  kc::may_alias(x, y);
  y.store(kc::load<1, 64>(x, y.index(0), 0)); // tile-error {{only its own piece}}
  if (const std::optional<kc::TileOut<float, 1>> rows = z)
    rows->store(kc::Tile<float, 1>(1));
}
template void first_columns(kc::TileOut<float, 1, 64>, kc::TileOut<float, 1>, kc::Slice<float, 2>);
template void first_columns(kc::TileOut<float, 1, 64>, std::optional<kc::TileOut<float, 1>>,
                            kc::Slice<float, 2>);

[[kc::tile_kernel]] void gathered(kc::TileOut<float, 128> y, In x) {
  kc::may_alias(x, y);
  y.store(kc::gather(x, kc::iota<0, 128>())); // tile-error {{only as a tile}}
}

[[kc::tile_kernel]] void too_late(kc::TileOut<float, 128> y, In x) {
  kc::may_alias(x, y);
  y.store(kc::Tile<float, 128>(1));
  y.store(kc::load_like(x, y)); // tile-error {{before it stores}}
}

template <int Ahead>
[[kc::tile_kernel]] void along_rows(kc::TileOut<float, 1, kc::whole> y, kc::Slice<float, 2> x) {
  kc::may_alias(x, y);
  for (kc::Index i = 0; i < x.extent(1) / 128; ++i)
    y.store(kc::load<1, 128>(x, y.index(0), i + Ahead), i); // tile-error {{before it stores}}
}
template void along_rows<1>(kc::TileOut<float, 1, kc::whole>, kc::Slice<float, 2>);
template void along_rows<-1>(kc::TileOut<float, 1, kc::whole>, kc::Slice<float, 2>);

#elif defined(HOST)

[[kc::kernel]] void add(In a, In b, Out c) {
  kc::may_alias(a, c);
  if (float *own = c.get_mut(kc::index_1d()))
    *own = a[kc::index_1d()] + b[kc::index_1d()];
}

void launches(kc::Stream &stream) {
  auto x = stream.zeros<float>(8), y = stream.zeros<float>(8);
  stream.launch<add>(kc::cover(8), x, y, x);
  stream.launch<add>(kc::cover(8), y, x, x);                         // host-error {{[kc-alias]}}
  stream.launch<add>(kc::cover(4), x.slice(1, 5), y, x.slice(0, 4)); // host-error {{[kc-alias]}}
}

#elif defined(POINTERS)

[[kc::kernel, kc::block(64)]] void is_in_place(In x, Out y) {
  kc::may_alias(x, y);
  y[kc::index_1d()] = &x[0] == &y[kc::index_1d()]; // pointers-error {{whether they are equal}}
}

#else

[[kc::kernel, kc::block(64)]] void neighbour(In x, Out y) {
  kc::may_alias(x, y);
  y[kc::index_1d()] = x[kc::index_1d() + 1]; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void as_input(Out y) {
  const In all = y;
  y[kc::index_1d()] = all[0]; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void views_meet(Out y) {
  for (float &each : y.sub(2 * kc::index_1d(), 2 * kc::index_1d() + 3))
    each = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void walks_too_far(Out y) {
  float *own = &y[2 * kc::index_1d()];
  own[0] = own[2]; // expected-error {{[kc-race]}}
}

#endif
