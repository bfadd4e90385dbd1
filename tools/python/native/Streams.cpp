// Python's lock guards the variables of this file.

#include "Streams.h"

#include "../../../lib/Runtime/Gpu/Foreign.h"
#include "../../../lib/Runtime/Gpu/LaunchChain.h"

#include <algorithm>
#include <map>

namespace kc::python {
namespace {

/// Never destroyed, since that would wait for CUDA streams that may be gone.
auto &borrowed_streams = *new std::map<std::pair<Place, detail::StreamKey>, Stream>;

} // namespace

Device device_at(Place place) { return place == on_cpu ? Device::cpu() : Device::gpu(place); }

Place default_place() {
  const Device device = Device::open();
  return device.is_gpu() ? std::stoi(std::string(device.name()).substr(sizeof "gpu")) : on_cpu;
}

Place common_place(const std::string &subject, std::span<const Array> arrays) {
  if (arrays.empty())
    return default_place();
  const Array &first = arrays.front();
  for (const Array &array : arrays)
    if (array.place() != first.place()) [[unlikely]]
      array.parameter().refuse("is on " + place_name(array.place()) + ", but " +
                                   first.parameter().subject.substr(subject.size() + sizeof ":") +
                                   " is on " + place_name(first.place()),
                               Errc::device);
  return first.place();
}

CallStream::CallStream(Place place, std::span<const Array> arrays)
    : must_finish_(place == on_cpu || arrays.empty()) {
  if (!must_finish_) {
    auto leader = std::ranges::find_if(
        arrays, [](const Array &array) { return array.producer().torch.has_value(); });
    if (leader == arrays.end())
      leader = std::ranges::find_if(
          arrays, [](const Array &array) { return array.producer().current_stream; });
    const Producer *led_by = leader == arrays.end() ? nullptr : &leader->producer();
    if (led_by)
      cuda_stream_ = *leader->own_stream();
    for (const Array &array : arrays)
      must_finish_ |= &array.producer() != led_by && !array.producer().torch &&
                      array.own_stream() != cuda_stream_;
  }
  // Such a library has the stream wait for its own.
  if (must_finish_)
    detail::HandOver::interrupt();
  open(place);
}

CallStream::CallStream(Place place, void *cuda_stream) : cuda_stream_(cuda_stream) { open(place); }

void CallStream::open(Place place) {
  if (place == on_cpu) {
    own_ = Device::cpu().new_stream();
    return;
  }
  const std::pair key(place, detail::stream_key(cuda_stream_));
  auto found = borrowed_streams.find(key);
  if (found == borrowed_streams.end()) [[unlikely]] {
    found =
        borrowed_streams.emplace(key, Device::gpu(place).unsafe_borrow_stream(cuda_stream_)).first;
    detail::let_outlive_cuda_stream(found->second);
  }
  borrowed_ = &found->second;
}

void synchronize() {
  std::vector<Device> devices;
  for (const auto &[key, stream] : borrowed_streams)
    if (devices.empty() || devices.back() != stream.device())
      devices.push_back(stream.device());
  const Unlocked unlocked;
  for (const Device device : devices)
    detail::sync_context(*device.state());
}

} // namespace kc::python
