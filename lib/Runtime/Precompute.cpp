#include "Precompute.h"

#include "Arguments.h"

#include <bit>
#include <cstring>

namespace kc::detail {
namespace {

using Word = std::uint64_t;

Word keep_bits(Word value, std::uint32_t bits) { return value & ~Word{0} >> (64 - bits); }

Word extend_sign(Word value, std::uint32_t bits) {
  return static_cast<Word>(static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits));
}

Word quotient(Word a, Word b, bool is_signed) {
  if (b == 0)
    return 0;
  if (!is_signed)
    return a / b;
  // The least integer over -1 would trap.
  return b == ~Word{0}
             ? -a
             : static_cast<Word>(static_cast<std::int64_t>(a) / static_cast<std::int64_t>(b));
}

int magnitude_of(Word divisor) { return divisor == 0 ? 0 : std::bit_width(divisor - 1); }

Word reciprocal_of(Word divisor, std::uint32_t bits) {
  const __uint128_t excess = (__uint128_t{1} << magnitude_of(divisor)) - divisor;
  return divisor == 0 ? 0 : static_cast<Word>((excess << bits) / divisor) + 1;
}

/// The bits beyond the step's own may be anything.
Word compute(const KernelCall &call, const abi::Step &step, const Word *earlier) {
  using enum abi::Step::Kind;
  switch (step.kind) {
  case constant:
    return step.number;
  case argument: {
    Word value = 0;
    std::memcpy(&value,
                static_cast<const char *>(call.arguments) + call.kernel->params[step.a].offset +
                    step.number,
                (step.bits + 7) / 8);
    return value;
  }
  case grid:
    return call.shape.grid[step.number];
  case work:
    return call.work[step.number];
  case cluster_blocks:
    return call.cluster_blocks;
  default:
    break;
  }

  const bool is_signed = step.is_signed != 0;
  Word a = earlier[step.a], b = earlier[step.b];
  if (is_signed) {
    const std::uint32_t bits = call.form->entry->steps[step.a].bits;
    a = extend_sign(a, bits);
    b = extend_sign(b, bits);
  }
  const bool is_less =
      is_signed ? static_cast<std::int64_t>(a) < static_cast<std::int64_t>(b) : a < b;
  switch (step.kind) {
  case add:
    return a + b;
  case subtract:
    return a - b;
  case multiply:
    return a * b;
  case divide:
    return quotient(a, b, is_signed);
  case remainder:
    return a - quotient(a, b, is_signed) * b;
  case bit_and:
    return a & b;
  case bit_or:
    return a | b;
  case bit_xor:
    return a ^ b;
  case shift_left:
    return a << b % 64;
  case shift_right:
    return is_signed ? static_cast<Word>(static_cast<std::int64_t>(a) >> b % 64) : a >> b % 64;
  case least:
    return is_less ? a : b;
  case greatest:
    return is_less ? b : a;
  case less:
    return Word{is_less};
  case equal:
    return Word{a == b};
  case select:
    return earlier[step.number] != 0 ? a : b;
  case reciprocal:
    return reciprocal_of(a, step.bits);
  case magnitude:
    return magnitude_of(a);
  default:
    return a;
  }
}

} // namespace

void precompute(const KernelCall &call, Precomputed &values) {
  const abi::Entry &entry = *call.form->entry;
  const Scratch<Word, 256> results(entry.steps.size);
  for (std::size_t i = 0; i < entry.steps.size; ++i)
    results[i] = keep_bits(compute(call, entry.steps[i], results.data()), entry.steps[i].bits);
  std::size_t end = 0;
  for (const std::uint32_t step : entry.precomputed) {
    const std::size_t bytes = entry.steps[step].bits > 32 ? 8 : 4;
    end = (end + bytes - 1) / bytes * bytes + bytes;
    std::memcpy(reinterpret_cast<char *>(values) + end - bytes, &results[step], bytes);
  }
}

} // namespace kc::detail
