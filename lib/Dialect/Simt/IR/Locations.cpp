#include "kernelc/Dialect/Simt/IR/Locations.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace kernelc::simt {

static StringRef getFunctionName(Attribute scope) {
  while (true) {
    if (auto block = dyn_cast_or_null<LLVM::DILexicalBlockAttr>(scope))
      scope = block.getScope();
    else if (auto file = dyn_cast_or_null<LLVM::DILexicalBlockFileAttr>(scope))
      scope = file.getScope();
    else
      break;
  }
  auto function = dyn_cast_or_null<LLVM::DISubprogramAttr>(scope);
  return function && function.getName() ? function.getName().getValue() : "";
}

static void appendFrames(Location loc, StringRef function, CallChain &chain) {
  if (auto call = dyn_cast<CallSiteLoc>(loc)) {
    appendFrames(call.getCallee(), function, chain);
    const size_t inner = chain.size();
    appendFrames(call.getCaller(), "", chain);
    if (inner > 0 && chain.size() > inner && chain.back().function == entryFunctionName)
      chain.pop_back();
  } else if (auto fused = dyn_cast<FusedLoc>(loc)) {
    // Of ops that were merged, the first with a line speaks for all.
    const size_t before = chain.size();
    for (const Location part : fused.getLocations())
      if (chain.size() == before)
        appendFrames(part, getFunctionName(fused.getMetadata()), chain);
  } else if (auto name = dyn_cast<NameLoc>(loc)) {
    appendFrames(name.getChildLoc(), function, chain);
  } else if (auto place = dyn_cast<FileLineColLoc>(loc); place && place.getLine() != 0) {
    chain.push_back(
        {place.getFilename().str(), place.getLine(), place.getColumn(), function.str()});
  }
}

CallChain getCallChain(Location loc) {
  CallChain chain;
  appendFrames(loc, "", chain);
  return chain;
}

Frame getUserFrame(Operation *op) {
  auto module = op->getParentOfType<ModuleOp>();
  auto libraries = module ? getMark<LibraryFilesMark>(module) : ArrayAttr();
  CallChain chain;
  for (; op && chain.empty(); op = op->getParentOp())
    chain = getCallChain(op->getLoc());
  for (const Frame &frame : chain)
    if (!libraries || !llvm::is_contained(libraries.getAsValueRange<StringAttr>(), frame.file))
      return frame;
  return chain.empty() ? Frame() : chain.back();
}

} // namespace kernelc::simt
