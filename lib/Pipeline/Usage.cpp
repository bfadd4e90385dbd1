#include "Usage.h"

#include "kernelc/Analysis/Resources.h"
#include "kernelc/Dialect/Simt/IR/Locations.h"
#include "kernelc/Dialect/Tile/IR/Tile.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc {

/// A thread gets its registers in steps of so many.
static constexpr unsigned registerGranule = 8;

static std::string describePath(simt::KernelOp form) {
  SetVector<StringRef> instructions;
  form.walk([&](Operation *op) {
    instructions.insert(
        llvm::TypeSwitch<Operation *, StringRef>(op)
            .Case([](simt::TensorLoadOp) { return "TMA"; })
            .Case([](simt::AsyncCopyOp) { return "cp.async"; })
            .Case([](simt::WarpgroupMmaOp) { return "wgmma"; })
            .Case<simt::MmaOp, simt::DoubleMmaOp>([](Operation *) { return "mma.sync"; })
            .Default([](Operation *) { return ""; }));
  });
  instructions.remove("");
  return llvm::join(instructions, ", ");
}

static std::string describeForm(tile::Form form) {
  return form == tile::Form::tma ? "the form with TMA"
                                 : ("the " + stringifyForm(form) + " form").str();
}

static bool isFirstForm(simt::KernelOp form) {
  auto previous = dyn_cast_or_null<simt::KernelOp>(form->getPrevNode());
  return !previous || previous.getFormOf() != form.getFormOf().value_or(form.getSymName());
}

/// The most that a thread can have, if the blocks are to fit.
static unsigned getRegisterLimit(simt::KernelOp form) {
  constexpr uint64_t perScheduler = 512, schedulers = 4, most = 255;
  const uint64_t warps =
      llvm::divideCeil(form.getBlockThreads().value_or(form.getMaxThreads().value_or(1)),
                       kc::abi::warp_size) *
      form.getMinBlocks().value_or(1);
  return std::min(
      most, llvm::alignDown(perScheduler / llvm::divideCeil(warps, schedulers), registerGranule));
}

FormUsage::FormUsage(simt::KernelOp op)
    : symbol(op.getSymName()), kernel(op.getSourceName()), isFastest(isFirstForm(op)),
      place(simt::getUserFrame(op)), form(describeForm(tile::getForm(op))),
      threads(op.getBlockThreads()), sharedBytes(KernelResources(op).sharedBytes),
      isTiled(tile::isTileKernel(op)), registerLimit(getRegisterLimit(op)) {

  if (const std::string path = describePath(op); !path.empty())
    notes.push_back("path: " + path);
  for (const tile::NoteAttr note : tile::getNotes(op)) {
    notes.push_back(note.getText().str());
    if (note.getPlace())
      warnings.emplace_back(simt::getCallChain(note.getPlace()), notes.back());
  }
}

/// The number before `unit`.
static unsigned readCount(StringRef text, StringRef unit) {
  unsigned count = 0;
  (void)text.split(unit).first.rsplit(' ').second.getAsInteger(10, count);
  return count;
}

void FormUsage::readLog(StringRef log) {
  const StringRef own = log.split("Function properties for " + symbol + "\n").second;
  if (own.empty())
    return;
  spilledBytes = readCount(own, " bytes spill stores");
  registers = readCount(own, " registers");
  for (const StringRef line : llvm::split(log, '\n'))
    if (line.contains("(C75") && line.contains("serialized") && line.contains("'" + symbol + "'"))
      serialized = line.split("serialized ")
                       .second.split(" in the function")
                       .first.split(" in function")
                       .first;
}

void FormUsage::warn(SourceContext &sources, ArrayRef<FormUsage> forms, Architecture architecture) {
  for (const FormUsage &usage : forms) {
    auto sayAt = [&](const CallChain &where, const Twine &what) {
      sources.report({Diagnostic::Severity::Warning,
                      ("for " + architecture.name() + ", '" + usage.kernel + "' " + what).str(),
                      where,
                      {},
                      Tag::Slow});
    };
    auto say = [&](const Twine &what) { sayAt({usage.place}, what); };
    for (const auto &[where, what] : usage.warnings)
      sayAt(where, what);
    if (!usage.isFastest)
      continue;
    // With registers to spare, ptxas spills a few only where it expects more blocks to pay for
    // that. The tiles of the library's own kernels are not the user's to change.
    if (usage.spilledBytes > 0 && !StringRef(usage.kernel).starts_with("kc::detail::") &&
        usage.registers.value_or(0) + registerGranule > usage.registerLimit)
      say("spills " + Twine(usage.spilledBytes) + " bytes of registers; " +
          (usage.isTiled ? "try smaller tiles or more warps"
                         : "try a smaller block or fewer live values"));
    if (!usage.serialized.empty())
      say("runs one wgmma at a time, which ptxas says is " + usage.serialized);
  }
}

std::string FormUsage::describe() const {
  std::string text;
  llvm::raw_string_ostream out(text);
  out << "  " << form << ": ";
  if (threads)
    out << *threads << " threads, ";
  if (registers)
    out << *registers << " registers, " << spilledBytes << " bytes spilled, ";
  out << sharedBytes << " bytes of shared memory\n";
  for (const std::string &note : notes)
    out << "    " << note << "\n";
  return text;
}

void FormUsage::addReport(MutableArrayRef<std::vector<EntryInfo>> entries) const {
  for (std::vector<EntryInfo> &forms : entries)
    for (EntryInfo &entry : forms)
      if (entry.symbol == symbol)
        entry.report = describe();
}

void FormUsage::print(raw_ostream &out, ArrayRef<FormUsage> forms, Architecture architecture) {
  for (const FormUsage &usage : forms) {
    if (usage.isFastest)
      out << usage.place.file << ":" << usage.place.line << ": kernel '" << usage.kernel << "' for "
          << architecture.name() << "\n";
    out << usage.describe();
  }
}

} // namespace kernelc
