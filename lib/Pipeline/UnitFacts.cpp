#include "UnitFacts.h"

#include "kc/release.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace kernelc {
namespace {

auto getFields(Architecture &of) { return std::tie(of.number, of.specific); }
auto getFields(Frame &of) { return std::tie(of.file, of.line, of.column, of.function); }
auto getFields(ArgumentPiece &of) { return std::tie(of.argument, of.offset, of.indirect); }
// Each of the next four stops compiling when its type gains a field.
auto getFields(ParamInfo &of) {
  auto &[name, offset, size, alignment, type, pieces] = of;
  return std::tie(name, offset, size, alignment, type, pieces);
}
auto getFields(SliceInfo &of) {
  auto &[name, param, offset, rank, size, alignment, type, access, guarantee, tile, isRagged,
         isOptional] = of;
  return std::tie(name, param, offset, rank, size, alignment, type, access, guarantee, tile,
                  isRagged, isOptional);
}
auto getFields(KernelInfo &of) {
  auto &[name, function, symbol, descriptor, place, track, block, domain, threads, blocks, warps,
         stages, split, spread, fastestFormOnly, generalFormOnly, hopperOnly, params, slices] = of;
  return std::tie(name, function, symbol, descriptor, place, track, block, domain, threads, blocks,
                  warps, stages, split, spread, fastestFormOnly, generalFormOnly, hopperOnly,
                  params, slices);
}
auto getFields(CompileOptions &of) {
  auto &[product, architectures, cpu, gpu, cuda, debug, lines, contract, sanitize, prove, report,
         forbid, deferTo, isForOneDevice, fastestFormOnly] = of;
  return std::tie(product, architectures, cpu, gpu, cuda, debug, lines, contract, sanitize, prove,
                  report, forbid, deferTo, isForOneDevice, fastestFormOnly);
}
auto getFields(Unit &of) { return std::tie(of.kernels, of.options, of.libraryFiles); }

/// Takes `value` apart into numbers, and gives each to `transfer`, which may change it.
template <typename T> void visitNumbers(T &value, function_ref<void(int64_t &)> transfer) {
  auto pass = [&](int64_t number) { return transfer(number), number; };
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    value = static_cast<T>(pass(static_cast<int64_t>(value)));
  } else if constexpr (requires { value.has_value(); }) {
    if (pass(value.has_value()) != 0)
      visitNumbers(value ? *value : value.emplace(), transfer);
  } else if constexpr (requires { value.begin(); }) {
    if constexpr (requires { value.resize(0); })
      value.resize(pass(static_cast<int64_t>(value.size())));
    for (auto &element : value)
      visitNumbers(element, transfer);
  } else {
    std::apply([&](auto &...field) { (visitNumbers(field, transfer), ...); }, getFields(value));
  }
}

} // namespace

std::string printUnitFacts(Unit &unit) {
  std::string text = itostr(kc::abi::release);
  visitNumbers(unit, [&](int64_t &number) { text += " " + itostr(number); });
  return text;
}

bool parseUnitFacts(StringRef text, Unit &unit) {
  if (!text.consume_front(itostr(kc::abi::release) + " "))
    return false;
  bool isWhole = true;
  visitNumbers(unit, [&](int64_t &number) {
    isWhole &= !text.consumeInteger(10, number);
    text = text.ltrim();
  });
  return isWhole && text.empty();
}

} // namespace kernelc
