#include "kernelc/Frontend/Finish.h"

#include "../Runtime/Cache/Fields.h"
#include "kernelc/Frontend/Diagnostics.h"
#include "kernelc/Pipeline/Unit.h"
#include "clang/Basic/TargetInfo.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace kernelc {

namespace {

/// Puts a deferred kernel's places back into its diagnostics.
class NumberedPlaces final : public SourceContext {
public:
  NumberedPlaces(clang::ASTContext &ast, ArrayRef<std::string_view> fields)
      : sources(ast, {}), fields(fields) {}

  void report(const Diagnostic &diagnostic) override {
    Diagnostic placed = diagnostic;
    restore(placed.where);
    for (Diagnostic::Note &note : placed.notes)
      restore(note.where);
    sources.report(placed);
  }
  bool isLibraryFile(StringRef) override { return false; }
  std::string getCallArguments(const Frame &) override { return ""; }

private:
  void restore(CallChain &chain) const {
    for (Frame &frame : chain) {
      if (frame.line == 0 || frame.line > fields.size() / 3)
        continue;
      const ArrayRef<std::string_view> place = fields.slice(size_t{3} * (frame.line - 1));
      frame.file = place[0];
      (void)StringRef(place[1]).getAsInteger(10, frame.line);
      (void)StringRef(place[2]).getAsInteger(10, frame.column);
    }
  }

  ClangSources sources;
  ArrayRef<std::string_view> fields;
};

} // namespace

static std::unique_ptr<MemoryBuffer> read(clang::ASTContext &ast, StringRef path) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> file = MemoryBuffer::getFile(path);
  if (file)
    return std::move(*file);
  reportError(ast, {}, "cannot read '" + path + "': " + file.getError().message());
  return nullptr;
}

void finishDeferred(clang::ASTContext &ast, StringRef path, const CompileOptions &options,
                    Embedding &embedding) {
  const std::unique_ptr<MemoryBuffer> file = read(ast, path);
  if (!file)
    return;
  const std::vector<std::string_view> fields = kc::detail::split_fields(file->getBuffer());
  if (fields.empty())
    return (void)reportError(ast, {}, "'" + path + "' holds no kernel");
  LLVMContext context;
  llvm::Module host("host", context);
  host.setTargetTriple(ast.getTargetInfo().getTriple());
  host.setDataLayout(ast.getTargetInfo().getDataLayoutString());
  NumberedPlaces sources(ast, ArrayRef(fields).drop_front());
  if (std::optional<std::string> bitcode =
          compileDeferred(fields.front(), host, options, sources, embedding.kernels.emplace_back()))
    embedding.bitcodes.push_back(std::move(*bitcode));
}

void finishKernels(clang::ASTContext &ast, StringRef path, Product product, Embedding &embedding) {
  const std::unique_ptr<MemoryBuffer> file = read(ast, path);
  if (!file)
    return;
  LLVMContext context;
  Expected<std::vector<Unit>> units = readUnits(file->getBuffer(), context);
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
