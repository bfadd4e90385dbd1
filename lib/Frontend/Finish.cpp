#include "kernelc/Frontend/Finish.h"

#include "kernelc/Frontend/Diagnostics.h"
#include "kernelc/Pipeline/Unit.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace kernelc {

void finishKernels(clang::ASTContext &ast, StringRef path, Product product, Embedding &embedding) {
  const ErrorOr<std::unique_ptr<MemoryBuffer>> file = MemoryBuffer::getFile(path);
  if (!file)
    return (void)reportError(ast, {}, "cannot read '" + path + "': " + file.getError().message());
  LLVMContext context;
  Expected<std::vector<Unit>> units = readUnits((*file)->getBuffer(), context);
  if (!units)
    return (void)reportError(ast, {}, toString(units.takeError()));

  StringSet<> libraryFiles;
  for (const Unit &unit : *units)
    libraryFiles.insert_range(unit.libraryFiles);
  ClangSources sources(ast, std::move(libraryFiles));
  embedding.finishesOthers = true;
  for (Unit &unit : *units) {
    if (unit.kernels.empty())
      continue;
    unit.options.product = product;
    if (std::optional<std::string> bitcode =
            compileKernels(linkUnit(unit, *units), unit.kernels, unit.options, sources))
      embedding.bitcodes.push_back(std::move(*bitcode));
    append_range(embedding.kernels, unit.kernels);
  }
}

} // namespace kernelc
