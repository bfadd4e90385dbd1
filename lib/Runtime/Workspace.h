// The memory through which the blocks of a launch pass each other partial sums.
#pragma once

#include "State.h"

namespace kc::detail {

/// Holds that memory until the launch is enqueued, all under the device's lock.
class Workspace {
public:
  Workspace(StreamState &stream, std::size_t bytes);
  Workspace(const Workspace &) = delete;
  Workspace &operator=(const Workspace &) = delete;
  ~Workspace();

  Operand operand() const { return {storage_, true}; }
  abi::Workspace describe() const;

private:
  Storage *storage_;
};

} // namespace kc::detail
