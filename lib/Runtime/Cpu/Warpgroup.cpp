// Hopper's asynchronous products. Each reads shared memory only when its thread waits for it. Until
// then the kernel holds a token in place of the sum, so that looking at it gives wrong results.

#include "Block.h"
#include "Formats.h"
#include "Sanitizer.h"

#include <algorithm>
#include <cstring>
#include <optional>

namespace kc::detail {
namespace {

using Thread = BlockRunner::Thread;
/// One step's part of a row on the left, or of a column on the right.
using Line = std::array<std::uint32_t, 8>;

/// A token is these, the index of its sum, and then NaNs.
constexpr std::array<std::uint32_t, 3> token_mark{0x7fe57a11, 0xffd1f00d, 0x7fc0ffee};

std::optional<std::uint32_t> read_token(const std::uint32_t *words) {
  return std::equal(token_mark.begin(), token_mark.end(), words)
             ? std::optional(words[token_mark.size()])
             : std::nullopt;
}

/// An operand in shared memory, as the hardware's descriptor has it.
class Matrix {
public:
  Matrix(const Thread &thread, std::uint64_t descriptor, bool transposed)
      : shared_(static_cast<const char *>(thread.shared)), start_(field(descriptor)),
        leading_(field(descriptor >> 16)), stride_(field(descriptor >> 32)),
        row_bytes_(256U >> (descriptor >> 62)), transposed_(transposed) {}

  /// Calls `visit(address, bytes)` for each run of a line, in order.
  template <class Visit> void for_each_run(std::size_t line, Visit visit) const {
    const auto at = [&](std::size_t offset) {
      return shared_ + swizzle(start_ + offset, row_bytes_);
    };
    if (!transposed_) {
      for (const std::size_t piece : {0, 16})
        visit(at(line / 8 * stride_ + line % 8 * row_bytes_ + piece), 16);
      return;
    }
    const std::size_t first = 2 * line / row_bytes_ * leading_ + 2 * line % row_bytes_;
    for (std::size_t k = 0; k < 16; ++k)
      visit(at(first + k / 8 * stride_ + k % 8 * row_bytes_), 2);
  }

  Line read(std::size_t line) const {
    Line words;
    auto *next = reinterpret_cast<char *>(words.data());
    for_each_run(
        line, [&](const char *from, std::size_t bytes) { next = std::copy_n(from, bytes, next); });
    return words;
  }

private:
  static std::size_t field(std::uint64_t bits) { return (bits & 0x3fff) << 4; }

  const char *shared_;
  std::size_t start_, leading_, stride_, row_bytes_;
  bool transposed_;
};

template <class Sum> std::array<Sum, 32> decode_line(const Line &line, abi::Scalar format) {
  std::array<Sum, 32> elements;
  const unsigned per_word = elements_per_word(format);
  for (unsigned word = 0; word < line.size(); ++word)
    for (unsigned position = 0; position < per_word; ++position)
      elements[word * per_word + position] = decode<Sum>(line[word], position, format);
  return elements;
}

/// Lane 4r + c of warp w holds rows 16w + r and 16w + r + 8, of columns 8i + 2c and 8i + 2c + 1.
template <class Sum> void carry_out(Thread &thread, const ProductInFlight &work) {
  const abi::WarpgroupProduct &product = work.product;
  const auto lane = static_cast<std::size_t>(thread.number % abi::warp_size);
  const std::size_t top = thread.number / abi::warp_size % 4 * std::size_t{16} + lane / 4;
  const unsigned depth = 8 * elements_per_word(product.a_format);
  const bool sanitized = thread.runner->call().form->entry->sanitized != 0;
  // Of the lanes that read a line, one tells the sanitizer.
  const auto read = [&](const Matrix &matrix, std::size_t line, bool reports) {
    if (sanitized && reports)
      matrix.for_each_run(line, [&](const char *from, std::size_t bytes) {
        sanitize_unit_access(thread, work.site, from, bytes, abi::touch::reads);
      });
    return matrix.read(line);
  };

  std::vector<std::uint32_t> &sums = thread.units.sums[work.sum];
  for (std::size_t step = 0; step < work.steps.size(); ++step) {
    const Matrix left(thread, work.steps[step].a, product.a_transposed != 0);
    const Matrix right(thread, work.steps[step].b, product.b_transposed != 0);
    std::array<Sum, 32> rows[2];
    for (std::size_t lower = 0; lower < 2; ++lower) {
      Line line;
      if (work.rows.empty())
        line = read(left, top + 8 * lower, lane % 4 == 0);
      else
        std::copy_n(&work.rows[step][lower * line.size()], line.size(), line.begin());
      rows[lower] = decode_line<Sum>(line, product.a_format);
    }
    for (std::size_t own = 0; own < sums.size() / 2; ++own) {
      const auto column = decode_line<Sum>(
          read(right, own / 2 * 8 + lane % 4 * 2 + own % 2, lane < 4), product.b_format);
      for (std::size_t lower = 0; lower < 2; ++lower) {
        std::uint32_t &bits = sums[own / 2 * 4 + 2 * lower + own % 2];
        auto total = __builtin_bit_cast(Sum, bits);
        for (unsigned k = 0; k < depth; ++k)
          total += rows[lower][k] * column[k];
        bits = __builtin_bit_cast(std::uint32_t, total);
      }
    }
  }
}

/// The four lanes of a row each hold two words of it, 16 bytes apart.
std::array<std::uint32_t, 16> gather_rows(Thread &thread, std::uint32_t site,
                                          const abi::WarpgroupStep &step) {
  const auto *quad = static_cast<const std::uint32_t *>(
                         BlockRunner::warp_gather(thread, site, step.words, sizeof step.words)) +
                     std::ptrdiff_t{thread.number % abi::warp_size / 4} * 16;
  std::array<std::uint32_t, 16> rows;
  for (std::size_t holder = 0; holder < 4; ++holder)
    for (std::size_t word = 0; word < 4; ++word)
      rows[word % 2 * 8 + word / 2 * 4 + holder] = quad[4 * holder + word];
  return rows;
}

} // namespace
} // namespace kc::detail

using namespace kc::detail;

void kc_cpu_warpgroup_mma(kc::abi::Thread *caller, std::uint32_t site,
                          const kc::abi::WarpgroupProduct *product,
                          const kc::abi::WarpgroupStep *steps, std::uint32_t *sums) {
  auto &thread = static_cast<Thread &>(*caller);
  ThreadUnits &units = thread.units;
  std::optional<std::uint32_t> sum = read_token(sums);
  if (!sum) {
    auto vacant = std::ranges::find_if(units.sums, [](const auto &each) { return each.empty(); });
    if (vacant == units.sums.end())
      vacant = units.sums.emplace(vacant);
    vacant->assign(sums, sums + product->sums);
    sum = vacant - units.sums.begin();
    std::fill_n(sums, product->sums, ~0U);
    *std::ranges::copy(token_mark, sums).out = *sum;
  }
  ProductInFlight &work = units.products.emplace_back(
      ProductInFlight{*product, site, {steps, steps + product->steps}, {}, *sum});
  for (const kc::abi::WarpgroupStep &step : work.steps)
    if (step.a == 0)
      work.rows.push_back(gather_rows(thread, site, step));
}

void kc_cpu_warpgroup_wait(kc::abi::Thread *caller, std::uint32_t site, std::uint32_t pending,
                           std::uint32_t *sums, std::uint32_t count) {
  auto &thread = static_cast<Thread &>(*caller);
  std::list<ProductInFlight> &products = thread.units.products;
  const auto commits = [](const ProductInFlight &work) { return work.product.commits != 0; };
  for (; std::ranges::count_if(products, commits) > pending; products.pop_front()) {
    if (is_byte(products.front().product.a_format))
      carry_out<std::uint32_t>(thread, products.front());
    else
      carry_out<float>(thread, products.front());
  }
  for (std::uint32_t at = 0; at < count; at += 4) {
    const std::optional<std::uint32_t> sum = read_token(sums + at);
    if (!sum || std::ranges::find(products, *sum, &ProductInFlight::sum) != products.end())
      continue;
    std::ranges::copy(thread.units.sums[*sum], sums + at);
    thread.units.sums[*sum].clear();
  }
  BlockRunner::warp_gather(thread, site, sums, 0);
}
