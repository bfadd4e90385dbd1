// The text of `kernelc check --report`.

#include "Prove.h"

#include "kernelc/Dialect/Simt/IR/Locations.h"

using namespace mlir;
using kernelc::prover::Placement;

namespace kernelc::simt {

static std::string describePlace(Operation *op) {
  const Frame frame = getUserFrame(op);
  return frame.file + ":" + std::to_string(frame.line);
}

std::string describeCheck(Operation *op) {
  auto check = dyn_cast<CheckOp>(op);
  if (!check)
    return "whether " + describeOverflow(op).str();
  if (check.getFault() == Fault::index)
    return "the index into " + check.getWhat().str();
  return (check.getFault() == Fault::pointer ? "the pointer into " : "whether ") +
         check.getWhat().str();
}

namespace {
/// Lines under a heading, each once.
class Section {
public:
  void add(Operation *op, const Twine &text) {
    const std::string line = (describePlace(op) + ": " + text).str();
    if (!llvm::is_contained(lines, line))
      lines.push_back(line);
  }
  void print(raw_ostream &out, StringRef heading) const {
    out << "  " << heading << (lines.empty() ? ": none\n" : ":\n");
    for (const std::string &line : lines)
      out << "    " << line << "\n";
  }

private:
  SmallVector<std::string> lines;
};
} // namespace

void reportProof(raw_ostream &out, KernelOp kernel, const prover::Proof &proof) {
  unsigned checks = 0, proved = 0;
  Section conditions;
  kernel.walk([&](Operation *op) {
    if (auto require = dyn_cast<RequireOp>(op))
      conditions.add(op, require.getText() + " (required)");
    checks += isa<CheckOp>(op) ? 1 : 0;
    proved += isa<CheckOp>(op) && proof.placements.lookup(op) == Placement::Proved ? 1 : 0;
  });
  for (const prover::LaunchCondition &condition : proof.launchConditions)
    conditions.add(condition.op, prover::toString(condition.holds) + " (checks " +
                                     describeCheck(condition.op) + ")");
  out << describePlace(kernel) << ": kernel '" << kernel.getSourceName() << "'\n"
      << "  proved: no data race, no divergent barrier or collective, " << proved << " of "
      << checks << " checks\n";
  conditions.print(out, "launch conditions");
  Section facts;
  for (const prover::Fact &fact : proof.facts)
    facts.add(fact.op, fact.describe());
  if (!proof.facts.empty())
    facts.print(out, "facts about data");
}

bool isLeftOutOfProof(Operation *op) { return isa<PTXOp>(op) || isUnsafe(op); }

void reportRemains(raw_ostream &out, KernelOp kernel, const DenseSet<Operation *> &hoisted) {
  Section checks, unsafe;
  kernel.walk([&](Operation *op) {
    if (auto check = dyn_cast<CheckOp>(op); check && check.getFault() != Fault::claim) {
      const bool isInLoop = op->getParentOfType<LoopLikeOpInterface>() != nullptr;
      checks.add(op, describeCheck(op) + (hoisted.contains(op) ? ", before its loop"
                                          : isInLoop           ? ", in a loop"
                                                               : ""));
    } else if (isa<PTXOp>(op)) {
      unsafe.add(op, "inline PTX");
    } else if (isUsersMBarrierOp(op)) {
      unsafe.add(op, "an mbarrier");
    } else if (auto access = dyn_cast<AccessOpInterface>(op); access && isUnsafe(op)) {
      unsafe.add(op, "an access to '" +
                         access.getBuffer().getDefiningOp<BufferOpInterface>().getSourceName() +
                         "' that may race");
    }
  });
  checks.print(out, "checks in the kernel");
  unsafe.print(out, "unsafe");
}

} // namespace kernelc::simt
