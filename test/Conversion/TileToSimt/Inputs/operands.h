// The host's side of the programs that random_tiles.py writes.
#pragma once

#include "check.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numeric>
#include <span>
#include <tuple>

namespace test {

/// How a view lies in memory. Each suits another form of a kernel.
enum class Rows { aligned, dense, strided };

/// One launch of a program.
struct Trial {
  kc::Stream &stream;
  std::string name;
  /// The worst that a large and a small tensor may get. Each draws its own.
  Rows large, small;
  std::mt19937 engine;
};

using Integers = std::vector<std::int64_t>;

/// Unsigned numbers keep their bits.
inline Integers parse(const char *text) {
  Integers numbers;
  for (char *end = nullptr; *text != 0; text = end)
    numbers.push_back(static_cast<std::int64_t>(std::strtoull(text, &end, 10)));
  return numbers;
}

/// A random view into a larger tensor, whose other elements must not be read or written.
struct Placement {
  static constexpr std::int64_t filler = 96;

  Integers extents;
  /// For each axis of the view.
  std::array<int, 4> storage_axis{0, 1, 2, 3};
  std::array<kc::Index, 4> begin{}, step{};
  std::array<kc::Index, 4> storage_extents{1, 1, 1, 1};

  Placement(Trial &trial, const char *extents_text) : extents(parse(extents_text)) {
    const auto rank = static_cast<int>(extents.size());
    const bool is_small = rank == 1 || std::reduce(extents.begin(), extents.end(), std::int64_t{1},
                                                   std::multiplies()) <= 1024;
    const Rows worst = is_small ? trial.small : trial.large;
    const Rows rows = trial.engine() % 4 == 0 ? Rows(trial.engine() % (int(worst) + 1)) : worst;
    if (rows == Rows::strided && trial.engine() % 2 == 0)
      std::shuffle(storage_axis.begin(), storage_axis.begin() + rank, trial.engine);
    for (int axis = 0; axis < rank; ++axis) {
      const bool is_dense = rows != Rows::strided && axis == rank - 1;
      const bool is_aligned = is_dense && rows == Rows::aligned;
      begin[axis] = static_cast<kc::Index>(trial.engine() % (is_dense && !is_aligned ? 8 : 2));
      begin[axis] *= is_aligned ? 16 : 1;
      step[axis] = !is_dense && trial.engine() % 4 == 0 ? 2 : 1;
      const kc::Index needed = begin[axis] + extents[axis] * step[axis];
      storage_extents[storage_axis[axis]] = is_aligned ? needed / 16 * 16 + 16 : needed;
    }
  }

  /// Where the view's elements lie in the storage, and last the storage's size.
  Integers offsets() const {
    std::array<kc::Index, 5> sizes{1, 1, 1, 1, 1};
    for (int axis = 3; axis >= 0; --axis)
      sizes[axis] = sizes[axis + 1] * storage_extents[axis];
    Integers all{0};
    for (std::size_t axis = 0; axis < extents.size(); ++axis)
      for (const std::int64_t before : std::exchange(all, {}))
        for (kc::Index i = 0; i < extents[axis]; ++i)
          all.push_back(before + (begin[axis] + i * step[axis]) * sizes[storage_axis[axis] + 1]);
    all.push_back(sizes[0]);
    return all;
  }
};

/// The part of an operand that does not depend on its rank.
template <class T> struct Storage {
  Trial &trial;
  const char *name;
  Placement placement;
  Integers offsets = placement.offsets();
  kc::Tensor<T> tensor = {};

  /// Not a vector, which would pack truths.
  std::unique_ptr<T[]> spread(const char *text) const {
    auto elements = std::make_unique<T[]>(offsets.back());
    std::fill_n(elements.get(), offsets.back(), T(Placement::filler));
    const std::int64_t *offset = offsets.data();
    for (const std::int64_t value : parse(text))
      elements[*offset++] = T(value);
    return elements;
  }

  void upload(const char *text) {
    tensor = trial.stream.upload(std::span<const T>(spread(text).get(), offsets.back()));
  }

  void check(const char *text) const {
    const auto got = spread(""), wanted = spread(text);
    trial.stream.download(tensor, std::span<T>(got.get(), offsets.back()));
    const auto [wrong, right] = std::mismatch(got.get(), got.get() + offsets.back(), wanted.get());
    std::string message;
    if (const kc::Index offset = wrong - got.get(); offset < offsets.back()) {
      const auto found = std::find(offsets.begin(), offsets.end(), offset);
      message = trial.name + ": " + name +
                (found == offsets.end() ? " outside its view"
                                        : " at " + detail::show(found - offsets.begin())) +
                " is " + detail::show(*wrong) + ", expected " + detail::show(*right);
    }
    test::check(message.empty(), message);
  }
};

template <class T, int Rank> struct Operand {
  Storage<T> storage;
  const char *expected;
  kc::Tensor<T, Rank> view;

  Operand(Trial &trial, const char *name, const char *extents, const char *initial,
          const char *expected)
      : storage{trial, name, Placement(trial, extents)}, expected(expected) {
    storage.upload(initial);
    const Placement &at = storage.placement;
    view = [&]<int... Axis>(std::integer_sequence<int, Axis...>) {
      return storage.tensor.view(at.storage_extents[Axis]...).permute(at.storage_axis[Axis]...);
    }(std::make_integer_sequence<int, Rank>());
    for (int axis = 0; axis < Rank; ++axis)
      view = view.slice(axis, at.begin[axis], at.begin[axis] + at.extents[axis] * at.step[axis])
                 .step(axis, at.step[axis]);
  }

  void check() const { storage.check(expected); }
};

/// Runs a program on views that select each of its forms.
inline void try_views(const std::string &name, void (*run)(Trial &)) {
  static kc::Stream stream = kc::Device::open().new_stream();
  using enum Rows;
  for (const auto &[label, large, small] : {std::tuple(", aligned", aligned, aligned),
                                            {", small ones strided", aligned, strided},
                                            {", unaligned", dense, dense},
                                            {", strided", strided, strided}}) {
    std::seed_seq seed(name.begin(), name.end());
    Trial trial{stream, name + label, large, small, std::mt19937(seed)};
    try {
      run(trial);
    } catch (const kc::Error &error) {
      check(false, trial.name + ": " + error.what());
    }
  }
}

} // namespace test
