// BLAKE2b, as RFC 7693 defines it. The runtime links no library that has a hash.

#include "Digest.h"

#include "../Text.h"

#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace kc::detail {
namespace {

using BlockWords = std::array<std::uint64_t, 16>;
using Chain = std::array<std::uint64_t, 8>;

constexpr std::size_t digest_bytes = 16;
constexpr Chain initial = {0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b,
                           0xa54ff53a5f1d36f1, 0x510e527fade682d1, 0x9b05688c2b3e6c1f,
                           0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};
/// The order in which each round reads the block's words: a digit each, from the left.
constexpr std::uint64_t schedules[] = {0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194,
                                       0x7931dcbe265a40f8, 0x905724afe1bc683d, 0x2c6a0b834d75fe19,
                                       0xc51fed4a0763928b, 0xdb7ec13950f4862a, 0x6fe9b308c2d714a5,
                                       0xa2847615fb9e3cd0};

/// Of the eight steps of a round, four mix the state's columns and four its diagonals.
template <int Step>
[[gnu::always_inline]] inline void mix(BlockWords &state, const BlockWords &block) {
  constexpr int column = Step % 4, slant = Step / 4 % 2;
  constexpr std::uint64_t pair = schedules[Step / 8 % 10] >> (56 - 8 * (Step % 8));
  std::uint64_t &a = state[column], &b = state[4 + (column + slant) % 4],
                &c = state[8 + (column + 2 * slant) % 4], &d = state[12 + (column + 3 * slant) % 4];
  a += b + block[pair >> 4 & 15];
  d = std::rotr(d ^ a, 32);
  c += d;
  b = std::rotr(b ^ c, 24);
  a += b + block[pair & 15];
  d = std::rotr(d ^ a, 16);
  c += d;
  b = std::rotr(b ^ c, 63);
}

template <int... Step>
void compress(Chain &chain, const BlockWords &block, std::uint64_t done, bool last,
              std::integer_sequence<int, Step...>) {
  BlockWords state;
  std::memcpy(state.data(), chain.data(), sizeof chain);
  std::memcpy(state.data() + 8, initial.data(), sizeof initial);
  state[12] ^= done;
  state[14] ^= last ? ~std::uint64_t{0} : 0;
  (mix<Step>(state, block), ...);
  for (std::size_t i = 0; i < chain.size(); ++i)
    chain[i] ^= state[i] ^ state[i + 8];
}

} // namespace

std::string digest(std::string_view bytes) {
  constexpr int rounds = 12;
  Chain chain = initial;
  chain[0] ^= 0x01010000 | digest_bytes;
  std::size_t done = 0;
  do {
    BlockWords block = {};
    done += bytes.copy(reinterpret_cast<char *>(block.data()), sizeof block, done);
    compress(chain, block, done, done == bytes.size(),
             std::make_integer_sequence<int, 8 * rounds>());
  } while (done < bytes.size());
  return text("%016lx%016lx", __builtin_bswap64(chain[0]), __builtin_bswap64(chain[1]));
}

} // namespace kc::detail
