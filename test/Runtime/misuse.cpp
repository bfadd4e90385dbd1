// Each misuse of the host API is one error.
// RUN: %clang -fsyntax-only -ferror-limit=0 -Xclang -verify -Xclang -verify-ignore-unexpected=note %s
#include <kc/kc.h>

void scale(float gain, kc::Slice<float> in, kc::DisjointSlice<float> out);
void tiled(kc::TileOut<float, 64> out);
void optionally(std::optional<kc::DisjointSlice<float>> out);
template <class T> void generic(kc::Slice<T> in, kc::DisjointSlice<T> out);

void launches(kc::Stream &stream, kc::Tensor<float> &out, const kc::Tensor<float> &in,
              kc::Tensor<int> &integers, kc::Tensor<float, 2> &matrix, std::vector<float> &host) {
  const kc::Grid grid;
  stream.launch<scale>(grid, 2, in, out);
  stream.launch<KC_DEDUCE(generic)>(grid, in.slice(0, 1), out.slice(0, 1));
  stream.launch<tiled>(out.partition<64>());

  // expected-error@*:* {{wrong number of arguments for this kernel}}
  stream.launch<scale>(grid, in, out);
  // expected-error@*:* {{an argument does not convert to the kernel's parameter}}
  stream.launch<scale>(grid, "two", in, out);
  // expected-error@*:* {{the argument for a slice must be a tensor}}
  stream.launch<scale>(grid, 2, host, out);
  // expected-error@*:* {{a tensor's element type is not that of the kernel's parameter}}
  stream.launch<scale>(grid, 2, integers, out);
  // expected-error@*:* 2 {{a tensor's rank is not that of the kernel's parameter}}
  stream.launch<scale>(grid, 2, matrix, out);
  stream.launch<optionally>(grid, matrix);
  // expected-error@*:* 2 {{an argument may be absent, but the parameter is no std::optional}}
  stream.launch<scale>(grid, 2, std::nullopt, out);
  stream.launch<scale>(grid, 2, in, std::optional(out.view()));
  // expected-error@*:* 3 {{a const tensor cannot be a kernel's output [kc-alias]}}
  stream.launch<scale>(grid, 2, out, in);
  stream.launch<optionally>(grid, std::optional(in.view()));
  stream.launch<scale>(grid, 2, out, in.slice(0, 1));
  // expected-error@*:* 2 {{a TileOut takes a writable partition with the same extents}}
  stream.launch<tiled>(out);
  stream.launch<tiled>(out.partition<32>());
  // expected-error@*:* {{a partition binds only to a TileOut}}
  stream.launch<scale>(grid, 2, in, out.partition<64>());
  // expected-error@*:* {{the kernel does not take these arguments}}
  stream.launch<KC_DEDUCE(generic)>(grid, integers, out);
  // expected-error@*:* {{prepare needs a kernel with all its template arguments}}
  kc::prepare<KC_DEDUCE(generic)>(stream.device(), grid);

  // expected-error@*:* {{a partition has an extent for each of the axes}}
  matrix.partition<64>();
  // expected-error@*:* {{the destination must be a tensor or pinned buffer, not const}}
  stream.copy(host, in);
  // expected-error@*:* {{the element types differ}}
  stream.copy(in, integers);
  // expected-error@*:* {{a lazy operation owns its arguments}}
  auto chain = kc::call<scale>(grid, 2, kc::ones<float>(4), out);
}
