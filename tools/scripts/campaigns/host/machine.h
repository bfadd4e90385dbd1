// The oracle's machine. It runs a grid's threads in turn, and checks all that they do.
#pragma once

#include "trial.h"

namespace campaign {
struct Kernel;
} // namespace campaign

namespace oracle {

/// The first thing that went wrong, which ends the run.
enum class Fault : std::uint8_t { none, contract, bounds, division, race, divergence, endless };

struct Run {
  Fault fault = Fault::none;
  /// Signed arithmetic wrapped, which kernelc may report.
  bool overflowed = false;
  /// A value was unspecified, so the device may take another course from there on.
  bool unspecified = false;
  /// The course depends on the order of atomics. This one is possible, but so are others.
  bool depends_on_order = false;
  std::uint64_t checksum = 0;
  /// The smallest extents that hold all accesses.
  campaign::Extents touched[campaign::tensor_count] = {};
};

Run run(const campaign::Kernel &kernel, const campaign::Trial &trial);

// The rest is for the running thread.

struct Position {
  int thread, threads;
  const int *block_dim;
  std::int64_t block, blocks;
};
extern Position position;

[[noreturn]] void stop(Fault fault);
/// What the run has shown so far.
extern Run seen;

/// Counts an iteration of a loop, and stops a run that has too many.
bool iterate();

// Memory: memory.cpp.

struct Cell;
enum class Update : std::uint8_t { add, min, max, bit_or };

void reset_tensors(const campaign::Trial &trial);
void reset_shared();
std::uint64_t checksum();

/// The number of the shared array that is declared on this line. Tensors have the first numbers.
int declare_shared(int line, campaign::Extents extents);
campaign::Extents extents_of(int array);
std::uint64_t read_input(int array, std::int64_t row, std::int64_t column);
Cell &locate(int array, std::int64_t row, std::int64_t column);
std::uint64_t read(Cell &cell);
/// Writes the bits that are set in `mask`.
void write(Cell &cell, std::uint64_t value, std::uint64_t mask);
std::uint32_t update(Cell &cell, Update operation, std::uint32_t operand, bool has_block_scope);
void use_result_of_update(Cell &cell);

// Collectives: threads.cpp.

enum class Meeting : std::uint8_t { barrier, warp_barrier, warp_exchange };

/// How many barriers of each kind the running thread has passed.
struct Phase {
  int block, warp;
};
Phase phase();

/// Waits for the block, or for a run of `lanes`. Gives the values of the block's or the warp's
/// threads.
const std::int64_t *meet(Meeting meeting, int site, std::int64_t value, int lanes = 32);
std::int64_t combine(Update operation, const std::int64_t *values, int count);

} // namespace oracle
