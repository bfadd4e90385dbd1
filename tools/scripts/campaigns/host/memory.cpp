// The oracle's tensors and shared arrays, with its checks of bounds and races.
#include "machine.h"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

using namespace campaign;

namespace oracle {
namespace {

enum Kind : std::uint8_t { plain_read, plain_write, block_atomic, device_atomic, kind_count };

struct Access {
  std::int64_t block;
  int thread;
  Phase phase;
  std::uint64_t mask;
};

constexpr std::uint64_t whole = ~std::uint64_t{0};

} // namespace

struct Cell {
  std::uint64_t value = 0, written = 0;
  /// Since the last plain write of the whole element, which races with whatever they would.
  std::vector<Access> accesses[kind_count];
  std::optional<std::pair<Update, std::uint32_t>> last_update;
  bool operands_differ = false, gives_tickets = false;
};

namespace {

struct Array {
  Extents extents;
  std::unordered_map<std::int64_t, Cell> cells;
};

const Trial *trial;
std::vector<Array> arrays;
std::map<int, int> shared_by_line;

std::uint64_t initial_value(int array) { return array == counters ? trial->first_ticket : 0; }

std::int64_t checked_offset(int array, std::int64_t row, std::int64_t column) {
  const auto [rows, columns] = arrays[array].extents;
  if (row < 0 || row >= rows || column < 0 || column >= columns)
    stop(Fault::bounds);
  if (array >= tensor_count)
    return row * columns + column;
  Extents &touched = seen.touched[array];
  touched = {std::max(touched.rows, row + 1), std::max(touched.columns, column + 1)};
  return row * capacities[array].columns + column;
}

bool is_ordered(const Access &earlier, const Access &later) {
  if (earlier.block != later.block)
    return false;
  return earlier.thread == later.thread || earlier.phase.block != later.phase.block ||
         (earlier.thread / 32 == later.thread / 32 && earlier.phase.warp != later.phase.warp);
}

void record(Cell &cell, Kind kind, std::uint64_t mask) {
  const Access access = {position.block, position.thread, phase(), mask};
  for (int other = 0; other < kind_count; ++other) {
    if (other == kind && (kind == plain_read || kind == device_atomic))
      continue;
    const bool both_atomic = kind >= block_atomic && other >= block_atomic;
    for (const Access &earlier : cell.accesses[other])
      if ((earlier.mask & mask) != 0 && !is_ordered(earlier, access) &&
          !(both_atomic && earlier.block == access.block))
        stop(Fault::race);
  }
  if (kind == plain_write && mask == whole)
    for (std::vector<Access> &accesses : cell.accesses)
      accesses.clear();
  std::vector<Access> &alike = cell.accesses[kind];
  // A thread's access races with whatever its previous one to those bytes would.
  if (!alike.empty() && alike.back().block == access.block &&
      alike.back().thread == access.thread && alike.back().mask == mask)
    alike.pop_back();
  alike.push_back(access);
}

} // namespace

void reset_tensors(const Trial &next) {
  trial = &next;
  arrays.clear();
  for (const Extents extents : next.extents)
    arrays.push_back({extents, {}});
}

void reset_shared() {
  arrays.resize(tensor_count);
  shared_by_line.clear();
}

std::uint64_t checksum() {
  std::uint64_t sum = 0;
  for (const Tensor tensor : {out, table, counters, sink})
    for (const auto &[offset, cell] : arrays[tensor].cells)
      sum += checksum_term(tensor, offset, cell.value ^ initial_value(tensor));
  return sum;
}

int declare_shared(int line, Extents extents) {
  const auto [entry, is_new] = shared_by_line.try_emplace(line, arrays.size());
  if (is_new)
    arrays.push_back({extents, {}});
  return entry->second;
}

Extents extents_of(int array) { return arrays[array].extents; }

std::uint64_t read_input(int array, std::int64_t row, std::int64_t column) {
  return input_value(trial->pattern, checked_offset(array, row, column));
}

Cell &locate(int array, std::int64_t row, std::int64_t column) {
  const auto [entry, is_new] = arrays[array].cells.try_emplace(checked_offset(array, row, column));
  if (is_new && array < tensor_count) {
    entry->second.value = initial_value(array);
    entry->second.written = whole;
  }
  return entry->second;
}

std::uint64_t read(Cell &cell) {
  record(cell, plain_read, whole);
  seen.unspecified |= cell.written != whole;
  return cell.value;
}

void write(Cell &cell, std::uint64_t value, std::uint64_t mask) {
  record(cell, plain_write, mask);
  cell.value = (cell.value & ~mask) | (value & mask);
  cell.written |= mask;
  cell.last_update.reset();
  cell.operands_differ = cell.gives_tickets = false;
}

std::uint32_t update(Cell &cell, Update operation, std::uint32_t operand, bool has_block_scope) {
  record(cell, has_block_scope ? block_atomic : device_atomic, whole);
  seen.unspecified |= cell.written != whole;
  if (cell.last_update) {
    cell.operands_differ |= cell.last_update->second != operand;
    seen.depends_on_order |= cell.last_update->first != operation;
    seen.depends_on_order |= cell.operands_differ && cell.gives_tickets;
  }
  cell.last_update = {operation, operand};
  const std::int64_t values[] = {static_cast<std::int64_t>(cell.value), operand};
  cell.value = static_cast<std::uint32_t>(combine(operation, values, 2));
  return static_cast<std::uint32_t>(values[0]);
}

void use_result_of_update(Cell &cell) {
  cell.gives_tickets = true;
  seen.depends_on_order |= cell.operands_differ;
}

} // namespace oracle
