// Line tables for NVIDIA's tools. Each instruction belongs to the line that an error about it would
// name, so the time spent inside <kc/...> or the standard library counts for the user's call.

#include "GPULowering.h"

#include "kernelc/Dialect/Simt/IR/Locations.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace kernelc {

static LLVM::DIFileAttr getFile(MLIRContext *context, StringRef name) {
  SmallString<128> path(name);
  (void)llvm::sys::fs::make_absolute(path);
  llvm::sys::path::remove_dots(path);
  return LLVM::DIFileAttr::get(context, llvm::sys::path::filename(path),
                               llvm::sys::path::parent_path(path));
}

static Location getPlace(const Frame &frame, LLVM::DIScopeAttr scope) {
  MLIRContext *context = scope.getContext();
  return FusedLoc::get({FileLineColLoc::get(context, frame.file, frame.line, frame.column)}, scope,
                       context);
}

/// Gives the ops of `function` their new places, in a scope of its own.
static void placeOps(LLVM::LLVMFuncOp function, LLVM::DICompileUnitAttr &unit,
                     SmallVectorImpl<std::pair<Operation *, Location>> &places) {
  MLIRContext *context = function.getContext();
  const Frame start = simt::getUserFrame(function);
  if (start.line == 0)
    return;
  auto newId = [&] { return DistinctAttr::create(UnitAttr::get(context)); };
  const LLVM::DIFileAttr file = getFile(context, start.file);
  // With any more than directives, ptxas would stop optimising.
  if (!unit)
    unit = LLVM::DICompileUnitAttr::get(newId(), llvm::dwarf::DW_LANG_C_plus_plus, file,
                                        StringAttr::get(context, "kernelc"), /*isOptimized=*/true,
                                        LLVM::DIEmissionKind::DebugDirectivesOnly);
  const auto scope = LLVM::DISubprogramAttr::get(
      context, newId(), unit, file, function.getSymNameAttr(), function.getSymNameAttr(), file,
      start.line, start.line,
      LLVM::DISubprogramFlags::Definition | LLVM::DISubprogramFlags::Optimized,
      LLVM::DISubroutineTypeAttr::get(context, {}), {}, {});
  places.emplace_back(function, getPlace(start, scope));

  DenseMap<Location, LocationAttr> known;
  function.getBody().walk([&](Operation *op) {
    LocationAttr &place = known[op->getLoc()];
    if (!place) {
      const Frame frame = simt::getUserFrame(op);
      place = getPlace(frame, LLVM::DILexicalBlockFileAttr::get(scope, getFile(context, frame.file),
                                                                /*discriminator=*/0));
    }
    places.emplace_back(op, place);
  });
}

void keepOnlyLines(ModuleOp module) {
  module.walk([](Operation *op) {
    if (simt::isDebugOp(op))
      op->erase();
  });
  LLVM::DICompileUnitAttr unit;
  SmallVector<std::pair<Operation *, Location>, 0> places;
  for (LLVM::LLVMFuncOp function : module.getOps<LLVM::LLVMFuncOp>())
    if (!function.isExternal())
      placeOps(function, unit, places);
  dropDebugInfo(module);
  for (auto [op, place] : places)
    op->setLoc(place);
}

} // namespace kernelc
