#include "kernelc/Support/Architecture.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace kernelc {
namespace {

struct Chip {
  unsigned number;
  unsigned ptxVersion;
};

constexpr unsigned oldestPtxVersion = 80;
/// From this chip on, each also has a target with the "a" suffix.
constexpr unsigned firstSpecificChip = 90;
constexpr Chip chips[] = {{75, 80},  {80, 80},  {86, 80},  {87, 80},  {88, 90},  {89, 80}, {90, 80},
                          {100, 86}, {101, 86}, {103, 88}, {110, 90}, {120, 87}, {121, 88}};
/// CUDA 13 renamed this chip to sm_110, so its name is no base for later ones.
constexpr unsigned renamedChip = 101;
/// Every chip below the first is listed, and a number above the last is a slip.
constexpr unsigned firstUnlistedChip = 100, lastUnlistedChip = 199;

/// A chip that is not listed runs the portable code of the newest one before it.
std::optional<Architecture> findBaseOfUnlisted(StringRef name) {
  unsigned number = 0;
  name.consume_back("a");
  if (!name.consume_front("sm_") || name.starts_with("0") || name.getAsInteger(10, number) ||
      number < firstUnlistedChip || number > lastUnlistedChip)
    return std::nullopt;
  Architecture base;
  for (const Chip &chip : chips)
    if (chip.number < number && chip.number != renamedChip)
      base.number = chip.number;
  return base;
}

} // namespace

std::string Architecture::name() const { return "sm_" + utostr(number) + (specific ? "a" : ""); }

unsigned Architecture::ptxVersion() const {
  for (const Chip &chip : chips)
    if (chip.number == number)
      return chip.ptxVersion;
  return oldestPtxVersion;
}

Expected<Architecture> Architecture::parse(StringRef name) {
  SmallVector<std::string> known;
  for (const Chip &chip : chips) {
    for (bool specific : {false, true}) {
      if (specific && chip.number < firstSpecificChip)
        continue;
      Architecture architecture{chip.number, specific};
      if (known.emplace_back(architecture.name()) == name)
        return architecture;
    }
  }
  if (const std::optional<Architecture> base = findBaseOfUnlisted(name))
    return *base;
  return createStringError("unknown GPU architecture '" + name + "'; choose from " +
                           join(known, ", "));
}

} // namespace kernelc
