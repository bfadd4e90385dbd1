// Each mistake in a tile kernel is one error, at its author's line.
// RUN: %verify -Xclang -verify-ignore-unexpected=note %s
// RUN: %verify -Xclang -verify-ignore-unexpected=note %s -DIMPORT
#include <kc/kc.h>

using Out = kc::TileOut<float, 8, 8>;
using Square = kc::Tile<float, 8, 8>;

#ifdef IMPORT
[[kc::tile_kernel]] void position(Out out) {
  out.store(Square(kc::thread_idx().x)); // expected-error {{cannot ask for a thread's}}
}
[[kc::tile_kernel]] void barrier(Out out) {
  kc::sync_threads(); // expected-error {{cannot use a barrier}}
}
[[kc::tile_kernel]] void collective(Out out, float x) {
  out.store(Square(kc::warp::sum(x))); // expected-error {{a tile kernel cannot}}
}
[[kc::kernel]] void tile_in_threads(kc::DisjointSlice<float> out) {
  out[kc::index_1d()] = kc::Tile<float, 1>(2).item(); // expected-error {{tiles exist only in}}
}
[[kc::tile_kernel]] void does_not_fit(kc::TileOut<std::uint8_t, 8> out) {
  out.store(out.load() + 256); // expected-error {{does not fit the tile's element type}}
}
[[kc::tile_kernel]] void overflows(kc::TileOut<kc::f16, 8> out) {
  out.store(kc::select(out.load() > 0, out.load(), -1e9F)); // expected-error {{does not fit}}
}

[[kc::tile_kernel]] void modifies_scalar(Out out) {
  float total = 0;
  kc::map([&](float x) { total += x; }, out.load()); // expected-error {{cannot modify}}
  out.store(Square(total));
}
[[kc::tile_kernel]] void counts_calls(Out out) {
  float calls = 0;
  out.store(kc::map([&](float x) { return x + ++calls; }, out.load())); // expected-error {{modify}}
}
[[kc::tile_kernel]] void modifies_array(Out out, int n) {
  float seen[4] = {};
  kc::map([&](float x) { seen[n & 3] = x; }, out.load()); // expected-error {{cannot modify}}
  out.store(Square(seen[1]));
}
[[kc::tile_kernel]] void has_state(Out out) {
  // expected-error@+1 {{cannot modify}}
  auto add = [calls = 0](float a, float b) mutable { return a + b + ++calls; };
  out.store(kc::scan<0>(out.load(), add));
}
#else
[[kc::tile_kernel]] void operands(Out out) {
  out.store(Square() + kc::Tile<float, 8, 4>()); // expected-error {{8x8 and 8x4 do not broadcast}}
}
[[kc::tile_kernel]] void stored(Out out) {
  out.store(kc::Tile<float, 16, 8>()); // expected-error {{16x8 does not broadcast to 8x8}}
}
[[kc::tile_kernel]] void product(Out out) {
  const kc::Tile<float, 8, 4> a;
  out.store(kc::mma(a, a, Square())); // expected-error {{but has 8x4, 8x4 and 8x8}}
}
[[kc::tile_kernel]] void reshaped(Out out) {
  out.store(kc::reshape<8, 8>(kc::Tile<float, 32>())); // expected-error {{32 cannot be reshaped}}
}
[[kc::tile_kernel]] void axis(Out out) {
  out.store(kc::reduce_sum<2>(Square())); // expected-error {{8x8 has no axis 2}}
}
[[kc::tile_kernel]] void permutation(Out out) {
  out.store(kc::permute<0, 0>(Square())); // expected-error {{each of the tile's 2 axes once}}
}
[[kc::tile_kernel]] void rank(Out out, kc::Slice<float, 2> x) {
  out.store(kc::load<8>(x, 0, 0)); // expected-error {{'x' has rank 2}}
}

[[kc::tile_kernel]] void one_element(kc::ScatterSlice<float> out) {
  out.store(1.0F, 0); // expected-error {{writes 'out' a tile at a time}}
}

[[kc::tile_kernel]] void block_scope(kc::AtomicSlice<int> bins) {
  // expected-error@+1 {{two runs can race on 'bins'}}
  auto add = [](auto bin, int v) { return bin.fetch_add(v, kc::Order::relaxed, kc::Scope::block); };
  kc::atomic_update(bins, add, 1, kc::iota<0, 64>());
}
[[kc::tile_kernel]] void block_scope_load(Out out, kc::AtomicSlice<float> seen) {
  // expected-error@+1 {{two runs can race on 'seen'}}
  auto read = [&](int i) { return seen[i].load(kc::Order::acquire, kc::Scope::block); };
  out.store(kc::map(read, kc::iota<0, 8, 8>()));
}
struct OpenScatter : kc::ScatterSlice<int> {
  void put(int i) const { at(0) = i; } // expected-error {{cannot access single elements}}
};
[[kc::tile_kernel]] void plain_store(kc::ScatterSlice<int> out) {
  kc::map([&](int i) { static_cast<const OpenScatter &>(out).put(i); }, kc::iota<0, 64>());
}

[[kc::tile_kernel]] void too_large(kc::TileOut<float, 512, 512> out, kc::Slice<float, 2> x) {
  out.store(kc::load_like(x, out)); // expected-error {{this tile takes 1048576 bytes}}
}

[[kc::tile_kernel]] void nested(Out out) {
  auto inner = [](float x) { return kc::Tile<float, 1>(x).item(); }; // expected-error {{use tiles}}
  out.store(kc::map(inner, out.load()));
}

[[kc::tile_kernel]] void in_memory(Out out, int n) {
  const Square tiles[] = {Square(1), Square(2), Square(3)};
  out.store(tiles[n]); // expected-error {{tiles live in registers}}
}
#endif
