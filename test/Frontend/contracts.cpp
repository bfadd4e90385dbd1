// Malformed attributes and signatures.
// RUN: %verify -ferror-limit=0 %s

#include <kc/device.h>
#include <kc/tile.h>

#include <optional>

// clang-format off
[[kc::kernel]] int returns() { return 0; } // expected-error {{must return void, but 'returns' returns 'int' [kc-contract]}}
[[kc::kernel]] void variadic(int, ...) {} // expected-error {{cannot take a C-style '...'}}
[[kc::kernel]] void quiet() noexcept {} // expected-error {{cannot be 'noexcept'}}
[[kc::block(32)]] void plain() {} // expected-error {{lacks [[kc::kernel]]}}
[[kc::kernel, kc::tile_kernel]] void both() {} // expected-error {{cannot be both}}
struct Object {
  [[kc::kernel]] void method() {} // expected-error {{a free function or a static member}}
};

[[kc::kernel, kc::block(0)]] void empty() {} // expected-error {{takes values from 1 to 1024, but has 0}}
[[kc::kernel, kc::block(-1)]] void negative() {} // expected-error {{but has -1}}
[[kc::kernel, kc::block(1ULL << 63)]] void vast() {} // expected-error {{but has 9223372036854775808}}
[[kc::kernel, kc::block(64, 32)]] void crowded() {} // expected-error {{this block has 2048 threads}}
[[kc::kernel, kc::block(1, 1, 128)]] void deep() {} // expected-error {{z is 128}}
[[kc::kernel, kc::domain(4)]] void four() {} // expected-error {{from 1 to 3, but has 4}}
[[kc::kernel, kc::block(8, 8), kc::domain(1)]] void flat() {} // expected-error {{more axes than the 1}}
[[kc::kernel, kc::block(256), kc::launch_bounds(128)]] void bound() {} // expected-error {{allows 128}}
[[kc::kernel, kc::block(32), kc::block(64)]] void twice() {} // expected-error {{differs between}}
template <int N> [[kc::kernel, kc::block(N, N)]] void square() {} // expected-error {{has 4096 threads}}
template void square<32>();
template void square<64>();
template <class T> [[kc::kernel, kc::block(T::size)]] void sized() {} // expected-error {{takes integer constants}}
struct Half { static constexpr double size = 0.5; };
template void sized<Half>();

struct Large { char bytes[32001]; };
[[kc::kernel]] void large(Large) {} // expected-error {{the parameters take 32001 bytes}}
struct Copied { Copied(const Copied &); };
[[kc::kernel]] void copied(Copied value) {} // expected-error {{not trivially copyable}} expected-note {{enable_bitwise_copy}}
template <int N> struct Vector { Vector(const Vector &); float values[N]; };
template <int N> inline constexpr bool kc::enable_bitwise_copy<Vector<N>> = N < 4;
[[kc::kernel]] void opted_in(Vector<3> value) {}
[[kc::kernel]] void opted_out(Vector<4> value) {} // expected-error {{not trivially copyable}} expected-note {{enable_bitwise_copy}}

struct Slices { kc::Slice<int> only; };
[[kc::kernel]] void optional_struct(std::optional<Slices> given) {} // expected-error {{'given' cannot be optional: only a single slice}}
[[kc::kernel]] void optional_twice(std::optional<std::optional<kc::Slice<int>>> given) {} // expected-error {{'given' cannot be optional}}
[[kc::kernel]] void optional_fresh(std::optional<kc::ZeroedSlice<int>> given) {} // expected-error {{'given' cannot be optional}}
[[kc::tile_kernel]] void optional_grid(std::optional<kc::TileOut<int, 8>> given) {} // expected-error {{since the first kc::TileOut fixes the grid}}
