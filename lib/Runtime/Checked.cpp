// Integers that are known to rise or to differ. The host checks them, so that no program needs a
// kernel for it.
#include "State.h"

#include <kc/host/stream.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>

namespace kc::detail {
namespace {

template <class I> void check_rising(const std::vector<I> &values) {
  if (const auto fall = std::ranges::is_sorted_until(values); fall != values.end())
    fail(Errc::contract, "offsets must not fall, but element %td is %s, after %s",
         fall - values.begin(), std::to_string(fall[0]).c_str(), std::to_string(fall[-1]).c_str());
}

/// May reorder the values.
template <class I> std::optional<I> find_repeat(std::vector<I> &values) {
  if (values.empty())
    return std::nullopt;
  const auto [least, greatest] = std::ranges::minmax(values);
  auto distance = [&](I value) {
    return static_cast<std::uint64_t>(value) - static_cast<std::uint64_t>(least);
  };
  if (distance(greatest) / 64 > values.size()) {
    std::ranges::sort(values);
    const auto repeat = std::ranges::adjacent_find(values);
    return repeat == values.end() ? std::nullopt : std::optional(*repeat);
  }
  std::vector<bool> is_seen(distance(greatest) + 1);
  for (const I value : values) {
    if (is_seen[distance(value)])
      return value;
    is_seen[distance(value)] = true;
  }
  return std::nullopt;
}

template <class I> void check(StreamState *stream, const View &view, abi::Guarantee guarantee) {
  std::vector<I> values(static_cast<std::size_t>(view.layout.size()));
  copy_to_host(stream, view, values.data(), view.layout.size());
  if (guarantee == abi::Guarantee::rising)
    check_rising(values);
  else if (const std::optional<I> repeat = find_repeat(values))
    fail(Errc::contract, "indices must be distinct, but %s occurs twice",
         std::to_string(*repeat).c_str());
}

} // namespace

View checked_copy(StreamState *stream, const View &from, bool is_signed, abi::Guarantee guarantee) {
  stream->last_ticket("check integers");
  View copy = clone(stream, from);
  auto check_if_sized = [&]<class Signed>(Signed) {
    if (copy.layout.element_size == sizeof(Signed))
      (is_signed ? check<Signed> : check<std::make_unsigned_t<Signed>>)(stream, copy, guarantee);
  };
  std::apply([&](auto... each) { (check_if_sized(each), ...); },
             std::tuple<std::int8_t, std::int16_t, std::int32_t, std::int64_t>());
  return seal(std::move(copy), guarantee);
}

View seal(View &&view, abi::Guarantee guarantee) {
  Storage &storage = storage_of(view);
  const std::scoped_lock lock(storage.device->mutex);
  storage.guarantee = guarantee;
  return std::move(view);
}

} // namespace kc::detail
