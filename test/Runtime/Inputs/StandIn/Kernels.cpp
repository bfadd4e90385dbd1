// The kernels of the tests, and the runtime's own, in C++.

#include "Model.h"

#include <kc/abi.h>

#include <cstring>

namespace stand_in {
namespace {

using kc::abi::SliceData;

template <class T> T parameter(void **parameters, int index) {
  T value;
  std::memcpy(&value, parameters[index], sizeof value);
  return value;
}

Work mix(std::size_t threads, void **parameters) {
  const auto a = parameter<SliceData<2>>(parameters, 0), b = parameter<SliceData<2>>(parameters, 1),
             out = parameter<SliceData<2>>(parameters, 2);
  return {{{a.data, false}, {b.data, false}, {out.data, true}}, [=] {
            const auto count = std::min<std::int64_t>(threads, out.extents[0] * out.extents[1]);
            for (std::int64_t i = 0; i < count; ++i) {
              const auto at = [&](const SliceData<2> &slice) -> unsigned & {
                return static_cast<unsigned *>(slice.data)[i / out.extents[1] * slice.strides[0] +
                                                           i % out.extents[1] * slice.strides[1]];
              };
              at(out) = 3 * at(a) + at(b);
            }
          }};
}

Work strided_copy(void **parameters) {
  struct Copy {
    char *to;
    const char *from;
    std::int64_t count;
    std::int32_t unit, rank;
    struct {
      std::int64_t extent, to_stride, from_stride;
    } axes[5];
  };
  const auto copy = parameter<Copy>(parameters, 0);
  return {{{copy.from, false}, {copy.to, true}}, [=] {
            for (std::int64_t i = 0; i < copy.count; ++i) {
              std::int64_t rest = i, to = 0, from = 0;
              for (int axis = 0; axis < copy.rank; ++axis) {
                to += rest % copy.axes[axis].extent * copy.axes[axis].to_stride;
                from += rest % copy.axes[axis].extent * copy.axes[axis].from_stride;
                rest /= copy.axes[axis].extent;
              }
              std::memmove(copy.to + to, copy.from + from, copy.unit);
            }
          }};
}

Work store(void **parameters, unsigned value) {
  auto *out = static_cast<unsigned *>(parameter<SliceData<2>>(parameters, 0).data);
  return {{{out, true}}, [=] { *out = value; }};
}

} // namespace

Work kernel_work(const Module &module, const std::string &name, std::size_t threads,
                 void **parameters) {
  if (name == "mix")
    return mix(threads, parameters);
  if (name == "kc_strided_copy")
    return strided_copy(parameters);
  if (name.starts_with("store_"))
    return store(parameters, std::stoi(name.substr(std::strlen("store_"))));
  if (name == "tell_point")
    return store(parameters, parameter<SliceData<2>>(parameters, 0).handle);
  if (name == "fail_check")
    return {{}, [&module] {
              *static_cast<kc::abi::FaultRecord *>(*module.fault_record) = {1, 12, 10};
              module.context->has_trapped = true;
            }};
  return {{}, [] {}};
}

} // namespace stand_in
