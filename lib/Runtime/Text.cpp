#include "Text.h"

#include <kc/device/half.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <iterator>

namespace kc::detail {
namespace {

std::string text_of(const char *format, std::va_list arguments) {
  std::va_list again;
  va_copy(again, arguments);
  std::string result(static_cast<std::size_t>(std::vsnprintf(nullptr, 0, format, again)), '\0');
  va_end(again);
  std::vsnprintf(result.data(), result.size() + 1, format, arguments);
  return result;
}

template <class T> T read(const void *bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

} // namespace

std::string text(const char *format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  std::string result = text_of(format, arguments);
  va_end(arguments);
  return result;
}

void fail(Errc code, const char *format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  const std::string message = text_of(format, arguments);
  va_end(arguments);
  throw Error(code, message.c_str());
}

std::string list_text(const Index *values, int count) {
  std::string result = "[";
  for (int i = 0; i < count; ++i)
    result += text(i == 0 ? "%ld" : ", %ld", values[i]);
  return result + "]";
}

std::string extents_text(const Layout &layout) { return list_text(layout.extents, layout.rank); }

std::string bytes_text(std::size_t bytes) {
  if (bytes < 1024)
    return text("%zu bytes", bytes);
  static constexpr const char *units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < std::size(units); ++unit)
    amount /= 1024;
  return text("%.1f %s", amount, units[unit]);
}

std::string scalar_text(abi::Scalar type, const void *bytes) {
  using enum abi::Scalar;
  switch (type) {
  case boolean:
    return read<std::uint8_t>(bytes) != 0 ? "true" : "false";
  case i8:
    return text("%d", read<std::int8_t>(bytes));
  case i16:
    return text("%d", read<std::int16_t>(bytes));
  case i32:
    return text("%d", read<std::int32_t>(bytes));
  case i64:
    return text("%ld", read<std::int64_t>(bytes));
  case u8:
    return text("%d", read<std::uint8_t>(bytes));
  case u16:
    return text("%d", read<std::uint16_t>(bytes));
  case u32:
    return text("%u", read<std::uint32_t>(bytes));
  case u64:
    return text("%lu", read<std::uint64_t>(bytes));
  case f16:
    return text("%g", static_cast<double>(read<kc::f16>(bytes)));
  case bf16:
    return text("%g", static_cast<double>(read<kc::bf16>(bytes)));
  case f32:
    return text("%g", static_cast<double>(read<float>(bytes)));
  case f64:
    return text("%g", read<double>(bytes));
  default:
    return {};
  }
}

Error fault_error(const abi::Module &module, const abi::FaultRecord &fault) {
  if (fault.site == 0 || fault.site > module.sites.size)
    return {Errc::trap, "a kernel failed, and left no valid record of where"};
  const abi::Site &site = module.sites[fault.site - 1];
  const char *what = site.what ? site.what : "";
  const auto what_or = [&](const char *fallback) { return *what != '\0' ? what : fallback; };

  Errc code = Errc::bounds;
  std::string cause;
  switch (site.fault) {
  case abi::Fault::index:
    cause = text("index %ld is outside %s, whose extent is %ld", fault.index, what_or("an array"),
                 fault.extent);
    break;
  case abi::Fault::pointer:
    cause = text("an access at byte %ld is outside %s, which has %ld bytes", fault.index,
                 what_or("its object"), fault.extent);
    break;
  case abi::Fault::null:
    cause = what_or("a null pointer was followed");
    break;
  case abi::Fault::overflow:
    cause = what_or("integer arithmetic overflowed");
    break;
  case abi::Fault::require:
    code = Errc::contract;
    cause = text("the requirement '%s' does not hold", what);
    break;
  case abi::Fault::trap:
    code = Errc::trap;
    cause = what_or("it trapped");
    break;
  case abi::Fault::divergence:
    code = Errc::trap;
    cause = what_or("not every thread reached a barrier or a warp collective");
    break;
  case abi::Fault::claim:
    code = Errc::trap;
    cause = text("%s%s", what_or("a claim of the prover is false"), our_fault);
    break;
  }
  return {code,
          text("%s:%u: kernel '%s': %s", site.file, site.line, site.kernel, cause.c_str()).c_str()};
}

} // namespace kc::detail
