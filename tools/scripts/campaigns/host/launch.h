// Runs a trial on the CPU device, and says what happened.
#pragma once

#include "device.h"

#include <string>
#include <vector>

namespace campaign {

template <class T> class Buffer {
public:
  explicit Buffer(Tensor tensor)
      : tensor_(tensor), capacity_(capacities[tensor]),
        values_(capacity_.rows * capacity_.columns) {}

  void fill_input(int pattern) {
    for (std::size_t offset = 0; offset < values_.size(); ++offset)
      values_[offset] = static_cast<T>(input_value(pattern, offset));
  }
  void fill_output(T initial) { std::ranges::fill(values_, initial_ = initial); }

  kc::Tensor<T> vector(kc::Stream &stream, const Trial &trial) {
    return stream.unsafe_borrow(values_.data(), trial.extents[tensor_].columns);
  }
  kc::Tensor<T, 2> matrix(kc::Stream &stream, const Trial &trial) {
    const auto [rows, columns] = trial.extents[tensor_];
    return stream.unsafe_borrow(values_.data(), rows, capacity_.columns).slice(1, 0, columns);
  }

  /// Adds to the checksum, and notes a change outside the tensor.
  void inspect(const Trial &trial, u64 &checksum, bool &strayed) const {
    const auto [rows, columns] = trial.extents[tensor_];
    for (i64 offset = 0; offset < std::ssize(values_); ++offset) {
      if (values_[offset] == initial_)
        continue;
      checksum += checksum_term(tensor_, offset, values_[offset] ^ initial_);
      strayed |= offset / capacity_.columns >= rows || offset % capacity_.columns >= columns;
    }
  }

private:
  Tensor tensor_;
  Extents capacity_;
  std::vector<T> values_;
  T initial_ = 0;
};

class Launcher {
public:
  Launcher() {
    for (int pattern = 0; pattern < pattern_count; ++pattern) {
      Inputs &inputs = inputs_[pattern];
      inputs.in.fill_input(pattern);
      inputs.wide.fill_input(pattern);
      inputs.plane.fill_input(pattern);
    }
  }

  /// Gives `clean CHECKSUM`, `strayed`, or an error's code, when it came, and its message.
  std::string run(const Kernel &kernel, const Trial &trial) {
    out_.fill_output(0);
    table_.fill_output(0);
    counters_.fill_output(trial.first_ticket);
    sink_.fill_output(0);
    std::string failure, place = " at the launch: ";
    try {
      launch(kernel, trial);
      place = " in the kernel: ";
      stream_.sync();
    } catch (const kc::Error &error) {
      failure = name(error.code()) + place + error.what();
    }
    u64 checksum = 0;
    bool strayed = false;
    out_.inspect(trial, checksum, strayed);
    table_.inspect(trial, checksum, strayed);
    counters_.inspect(trial, checksum, strayed);
    sink_.inspect(trial, checksum, strayed);
    std::ranges::replace(failure, '\n', ' ');
    if (strayed)
      return "strayed " + failure;
    return failure.empty() ? "clean " + std::to_string(checksum) : failure;
  }

private:
  static const char *name(kc::Errc code) {
    switch (code) {
    case kc::Errc::bounds:
      return "bounds";
    case kc::Errc::contract:
      return "contract";
    case kc::Errc::race:
      return "race";
    case kc::Errc::unwritten:
      return "unwritten";
    default:
      return "error";
    }
  }

  static constexpr auto forward =
      [](const Kernel *kernel, const Scalars &scalars, kc::Slice<i32> in, kc::Slice<u64> wide,
         kc::Slice<i32, 2> plane, kc::DisjointSlice<u32> out, kc::DisjointSlice<u32, 2> table,
         kc::AtomicSlice<u32> counters, kc::DisjointSlice<u64> sink) {
        kernel->call({scalars, in, wide, plane, out, table, counters, sink});
      };

  void launch(const Kernel &kernel, const Trial &trial) {
    Inputs &inputs = inputs_[trial.pattern];
    const auto [x, y, z] = kernel.block;
    stream_.launch<forward>(kc::Config{.grid = {trial.blocks}, .block = {x, y, z}}, &kernel, trial,
                            inputs.in.vector(stream_, trial), inputs.wide.vector(stream_, trial),
                            inputs.plane.matrix(stream_, trial), out_.vector(stream_, trial),
                            table_.matrix(stream_, trial), counters_.vector(stream_, trial),
                            sink_.vector(stream_, trial));
  }

  struct Inputs {
    Buffer<i32> in{Tensor::in}, plane{Tensor::plane};
    Buffer<u64> wide{Tensor::wide};
  };
  Inputs inputs_[pattern_count];
  Buffer<u32> out_{out}, table_{table}, counters_{counters};
  Buffer<u64> sink_{sink};
  kc::Stream stream_ = kc::Device::cpu().new_stream();
};

} // namespace campaign
