#include "Lines.h"

#include "kernelc/Conversion/SimtToLLVM.h"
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

void LineTable::keepOnlyLines(LLVM::LLVMFuncOp function) {
  MLIRContext *context = function.getContext();
  const Frame start = simt::getUserFrame(function);
  if (start.line == 0 || function.isExternal())
    return dropDebugInfo(function);
  auto newId = [&] { return DistinctAttr::create(UnitAttr::get(context)); };
  const LLVM::DIFileAttr file = getFile(context, start.file);
  if (!unit)
    unit = LLVM::DICompileUnitAttr::get(newId(), llvm::dwarf::DW_LANG_C_plus_plus, file,
                                        StringAttr::get(context, "kernelc"), /*isOptimized=*/true,
                                        kind);
  const auto scope = LLVM::DISubprogramAttr::get(
      context, newId(), unit, file, StringAttr::get(context, start.function), StringAttr(), file,
      start.line, start.line,
      LLVM::DISubprogramFlags::Definition | LLVM::DISubprogramFlags::Optimized,
      LLVM::DISubroutineTypeAttr::get(context, {}), {}, {});

  SmallVector<std::pair<Operation *, Location>, 0> places{{function, getPlace(start, scope)}};
  DenseMap<Location, LocationAttr> known;
  function.getBody().walk([&](Operation *op) {
    if (simt::isDebugOp(op))
      return;
    LocationAttr &place = known[op->getLoc()];
    if (!place) {
      const Frame frame = simt::getUserFrame(op);
      place = getPlace(frame, LLVM::DILexicalBlockFileAttr::get(scope, getFile(context, frame.file),
                                                                /*discriminator=*/0));
    }
    places.emplace_back(op, place);
  });
  dropDebugInfo(function);
  for (auto [op, place] : places)
    op->setLoc(place);
}

} // namespace kernelc
