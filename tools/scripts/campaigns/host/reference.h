// The part of the device API that random kernels use, written from the manual as plain host code.
// It shares nothing with kernelc.
#pragma once

#include "machine.h"

namespace kc {

using Index = std::int64_t;
enum class Order : std::uint8_t { relaxed };
enum class Scope : std::uint8_t { block, device };

template <class T> struct Dim3 {
  T x, y, z;
};

inline Dim3<int> block_dim() {
  const int *extents = oracle::position.block_dim;
  return {extents[0], extents[1], extents[2]};
}
inline Dim3<int> thread_idx() {
  const int thread = oracle::position.thread, *extents = oracle::position.block_dim;
  return {thread % extents[0], thread / extents[0] % extents[1], thread / extents[0] / extents[1]};
}
inline Dim3<Index> block_idx() { return {oracle::position.block, 0, 0}; }
inline Dim3<Index> grid_dim() { return {oracle::position.blocks, 1, 1}; }
inline Index index_1d() {
  return oracle::position.block * oracle::position.threads + oracle::position.thread;
}

inline void require(bool condition) {
  // The launch computes a requirement exactly, so it may hold although its wrapped value is false.
  if (!condition && !oracle::seen.overflowed)
    oracle::stop(oracle::Fault::contract);
}

/// Stands for a `T &`, and tells reads from writes.
template <class T> struct Element {
  oracle::Cell &cell;

  operator T() const { return static_cast<T>(oracle::read(cell)); }
  void operator=(T value) const { oracle::write(cell, value, ~std::uint64_t{0}); }
  void operator=(const Element &other) const { *this = T(other); }
  void operator+=(T value) const { *this = T(*this) + value; }
};

struct AtomicRef {
  /// Notes whether it is used.
  struct Result {
    oracle::Cell &cell;
    std::uint32_t value;

    operator std::uint32_t() const {
      oracle::use_result_of_update(cell);
      return value;
    }
  };

  oracle::Cell &cell;

  Result fetch_add(std::uint32_t operand, Order = {}, Scope scope = Scope::device) const {
    return {cell, update(cell, oracle::Update::add, operand, scope == Scope::block)};
  }
  Result fetch_sub(std::uint32_t operand) const { return fetch_add(-operand); }
  void fetch_min(std::uint32_t operand) const { update(cell, oracle::Update::min, operand, false); }
  void fetch_max(std::uint32_t operand) const { update(cell, oracle::Update::max, operand, false); }
  void fetch_or(std::uint32_t operand) const {
    update(cell, oracle::Update::bit_or, operand, false);
  }
};

inline AtomicRef atomic(Element<std::uint32_t> element) { return {element.cell}; }

template <int Rank> struct Array {
  int number;

  Index extent(int axis) const {
    const campaign::Extents extents = oracle::extents_of(number);
    return axis == Rank - 1 ? extents.columns : extents.rows;
  }
  Index size() const { return Rank == 1 ? extent(0) : extent(0) * extent(1); }
};

/// Neighbours in one row of an `Owner`. It serves as their iterator too.
template <class Owner> struct Run {
  Owner owner;
  Index row, first, count, position = 0;

  static void check(bool is_inside) {
    if (!is_inside)
      oracle::stop(oracle::Fault::bounds);
  }
  auto operator[](Index index) const {
    check(position + index >= 0 && position + index < count);
    return owner(row, first + position + index);
  }
  Run sub(Index from, Index to) const {
    check(0 <= from && from <= to && to <= count);
    return {owner, row, first + from, to - from};
  }
  Index size() const { return count; }
  Run begin() const { return *this; }
  Run end() const { return *this + count; }
  Run operator+(Index distance) const { return {owner, row, first, count, position + distance}; }
  auto operator*() const { return (*this)[0]; }
};

template <class Owner, int Rank> struct Viewable : Array<Rank> {
  Run<Owner> row(Index index) const {
    Run<Owner>::check(index >= 0 && index < (Rank == 1 ? 1 : this->extent(0)));
    return {static_cast<const Owner &>(*this), index, 0, this->extent(Rank - 1)};
  }
  auto sub(Index from, Index to) const { return row(0).sub(from, to); }
  auto begin() const { return row(0).begin(); }
  auto end() const { return row(0).end(); }
};

template <class T, int Rank = 1> struct Slice : Viewable<Slice<T, Rank>, Rank> {
  T operator()(Index row, Index column) const {
    return static_cast<T>(oracle::read_input(this->number, row, column));
  }
  T operator[](Index index) const { return (*this)(0, index); }
};

template <class T, int Rank = 1> struct DisjointSlice : Viewable<DisjointSlice<T, Rank>, Rank> {
  Element<T> operator()(Index row, Index column) const {
    return {oracle::locate(this->number, row, column)};
  }
  Element<T> operator[](Index index) const { return (*this)(0, index); }
};

template <class T> struct AtomicSlice : Array<1> {
  AtomicRef operator[](Index index) const { return {oracle::locate(number, 0, index)}; }
};

template <class T, int First, int Second = 0> struct Shared : DisjointSlice<T, Second ? 2 : 1> {
  explicit Shared(int line = __builtin_LINE()) {
    this->number = oracle::declare_shared(line, {Second ? First : 1, Second ? Second : First});
  }
};

/// Where a collective is called.
struct Site {
  int number;

  Site(int line = __builtin_LINE(), int column = __builtin_COLUMN())
      : number(line * 1000 + column) {}
};

inline const Index *in_block(Site site, Index value) {
  return oracle::meet(oracle::Meeting::barrier, site.number, value);
}
inline Index over_block(oracle::Update operation, Site site, Index value) {
  return combine(operation, in_block(site, value), oracle::position.threads);
}

inline void sync_threads(Site site = {}) { in_block(site, 0); }
inline int sync_threads_count(bool predicate, Site site = {}) {
  return static_cast<int>(over_block(oracle::Update::add, site, predicate));
}
inline bool sync_threads_or(bool predicate, Site site = {}) {
  return sync_threads_count(predicate, site) > 0;
}
inline bool sync_threads_and(bool predicate, Site site = {}) {
  return sync_threads_count(predicate, site) == oracle::position.threads;
}

// In the collectives, every value of `T` must fit an `Index`.

template <class T> T block_broadcast(T value, Site site = {}) { return in_block(site, value)[0]; }
template <class T> T block_sum(T value, Site site = {}) {
  return over_block(oracle::Update::add, site, value);
}
template <class T> T block_max(T value, Site site = {}) {
  return over_block(oracle::Update::max, site, value);
}

namespace warp {

inline int lane() { return oracle::position.thread % 32; }
inline void sync(Site site = {}) { oracle::meet(oracle::Meeting::warp_barrier, site.number, 0); }

template <int Size> struct Group {
  static int lane() { return warp::lane() % Size; }
  static const Index *values(Site site, Index value) {
    return oracle::meet(oracle::Meeting::warp_exchange, site.number, value, Size) + warp::lane() -
           lane();
  }

  template <class T> static T shuffle(T value, int source, Site site = {}) {
    return values(site, value)[source & (Size - 1)];
  }
  template <class T> static T shuffle_xor(T value, int mask, Site site = {}) {
    return shuffle(value, lane() ^ mask, site);
  }
  template <class T> static T shuffle_up(T value, int distance, Site site = {}) {
    return shuffle(value, lane() >= distance ? lane() - distance : lane(), site);
  }
  template <class T> static T shuffle_down(T value, int distance, Site site = {}) {
    return shuffle(value, lane() + distance < Size ? lane() + distance : lane(), site);
  }

  static std::uint32_t ballot(bool predicate, Site site = {}) {
    return combine(oracle::Update::bit_or, values(site, Index{predicate} << lane()), Size);
  }
  static int count(bool predicate, Site site = {}) { return sum(int{predicate}, site); }
  static bool any(bool predicate, Site site = {}) { return count(predicate, site) > 0; }
  static bool all(bool predicate, Site site = {}) { return count(predicate, site) == Size; }

  template <class T> static T sum(T value, Site site = {}) {
    return combine(oracle::Update::add, values(site, value), Size);
  }
  template <class T> static T min(T value, Site site = {}) {
    return combine(oracle::Update::min, values(site, value), Size);
  }
  template <class T> static T max(T value, Site site = {}) {
    return combine(oracle::Update::max, values(site, value), Size);
  }
  template <class T> static T inclusive_scan(T value, Site site = {}) {
    return combine(oracle::Update::add, values(site, value), lane() + 1);
  }
};

} // namespace warp
} // namespace kc

#include "prelude.h"

template <class Array> auto walk(Array &array, i64 from, i64 distance) {
  if (from < 0 || from >= array.size())
    oracle::stop(oracle::Fault::bounds);
  return array[from + distance];
}

inline void set_byte(kc::Element<u32> element, int byte, u8 value) {
  oracle::write(element.cell, u64{value} << 8 * byte, u64{0xff} << 8 * byte);
}
