// How persistent blocks share out their work. The compiler and the runtime follow these rules, and
// the library predicts times with them. Not for users.
#pragma once

#include <cstdint>

namespace kc::detail {

/// Whether blocks come in pairs that multicast, for `along` pieces on the axis that has the pairs.
///
/// A GPC merges its blocks' requests for a line, which saves more than multicast does. But only
/// single blocks get neighbouring pieces there, and only if they start on an idle device: pairs go
/// round the GPCs in turns. So pairs are for when they leave nothing else to share, for long
/// launches, whose tiles are large, and for stream-K.
constexpr bool pairs_blocks(std::int64_t along, std::int64_t waves, bool streams) {
  return along % 2 == 0 && (along == 2 || waves >= 8 || streams);
}

/// How `kc::split` deals out the loops of the last wave's pieces.
namespace stream_k {

// What `deal` needs of a `Number` beside its operators. The compiler has its own.
constexpr std::int64_t choose(bool condition, std::int64_t a, std::int64_t b) {
  return condition ? a : b;
}
constexpr std::int64_t like(std::int64_t, std::int64_t constant) { return constant; }

/// In cycles of a multiprocessor.
struct Costs {
  constexpr Costs(std::int64_t computing, std::int64_t fetched_bytes, std::int64_t sum_bytes)
      : iteration(choose(computing > fetched_bytes / 64, computing, fetched_bytes / 64) + 1),
        receive(latency + sum_bytes / 48), send(latency + receive) {}

  /// For a flag to be written or seen.
  static constexpr std::int64_t latency = 1000;
  /// Handing sums over costs `send` once, and `receive` for each block that sends.
  std::int64_t iteration, receive, send;
};

/// The blocks of a `team` are consecutive, and go through the same iterations of consecutive
/// pieces. So they fetch the same tiles at the same time, which their GPC merges. All teams'
/// iterations are numbered through, `length` for each piece, and a team takes `quota` of them. A
/// piece's last block also takes any iterations beyond `length`, while the others send.
template <class Number> struct Deal {
  Number team, length, quota;
};

/// For fewer `pieces` than `blocks`, of `count` iterations each. Both are at least 1. A team is
/// whole clusters, if the pieces and the blocks are.
template <class Number>
constexpr Deal<Number> deal(const Costs &costs, Number pieces, Number count, Number blocks) {
  auto of = [&](std::int64_t constant) { return like(count, constant); };
  auto least = [](Number a, Number b) { return choose(a < b, a, b); };
  auto most = [](Number a, Number b) { return choose(a < b, b, a); };
  auto over = [&](Number a, Number b) { return (a + b - of(1)) / b; };

  // With n blocks to a piece, one more saves count / (n (n + 1)) iterations, and costs a receipt.
  Number useful = of(1);
  for (std::int64_t n = 1; n < 8; ++n)
    useful = choose(of(n * (n + 1) * costs.receive / costs.iteration) < count, of(n + 1), useful);

  // Either small teams share the work evenly, or a team has all the pieces and some blocks idle.
  const Number small = of(2) * most(least(blocks / of(12), of(3)), of(1));
  const Number even =
      most(over(over(pieces, small) * count, most(blocks / small, of(1))), over(count, useful));
  const Number sharers = least(least(blocks / pieces, useful), count);
  const auto is_even = choose(blocks < small, count, even + even / of(8)) < over(count, sharers);
  const Number aligned = most((count - of(costs.send / costs.iteration)) / sharers, of(1));

  // In sixteenths of an iteration.
  auto cost = [&](std::int64_t cycles) { return of(16 * cycles / costs.iteration); };
  const Number longest = choose(is_even, even, over(count, sharers));
  const auto pays = cost(costs.send) + cost(costs.receive) * ((count - of(1)) / longest) <
                    (count - longest) * of(16);
  auto pick = [&](Number if_even, Number if_aligned, Number if_whole) {
    return choose(pays, choose(is_even, if_even, if_aligned), if_whole);
  };
  return {pick(small, pieces, pieces), pick(count, aligned * sharers, count),
          pick(even, aligned, count)};
}

} // namespace stream_k
} // namespace kc::detail
