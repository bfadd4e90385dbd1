// Where a call's work goes.
#pragma once

#include "Array.h"

#include <span>

namespace kc::python {

Device device_at(Place place);
/// Where `Device::open` goes, for a call without arrays.
Place default_place();
/// The arrays' one place. `subject` names the callee.
Place common_place(const std::string &subject, std::span<const Array> arrays);

/// The stream for one call.
class CallStream {
public:
  /// PyTorch's current stream, else that of the first library that has one.
  CallStream(Place place, std::span<const Array> arrays);
  CallStream(Place place, void *cuda_stream);

  Stream &get() { return own_ ? *own_ : *borrowed_; }
  void *cuda_stream() const { return cuda_stream_; }
  /// Whether some array's library would not wait for this stream before it uses or frees the array.
  bool must_finish() const { return must_finish_; }

private:
  void open(Place place);

  std::optional<Stream> own_;
  Stream *borrowed_ = nullptr;
  void *cuda_stream_ = nullptr;
  bool must_finish_ = false;
};

/// Waits for the GPUs that this module has used, and throws if one has failed.
void synchronize();

} // namespace kc::python
