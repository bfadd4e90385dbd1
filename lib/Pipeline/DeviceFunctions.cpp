#include "kernelc/Pipeline/Compile.h"

#include "kernelc/Import/Adopt.h"
#include "kernelc/Pipeline/Passes.h"
#include "kernelc/Support/Toolkit.h"
#include "kernelc/Target/PTX.h"

using namespace llvm;

namespace kernelc {

static Expected<std::string> generate(Module &module, const CompileOptions &options) {
  const Toolkit toolkit = Toolkit::find(options.cudaPath);
  if (PTXTarget::needsLibdevice(module) && toolkit.libdevice.empty())
    return createStringError("these functions call the math library, but the CUDA Toolkit's "
                             "libdevice was not found (see 'kernelc doctor')");
  const Architecture architecture =
      options.architectures.empty() ? oldestArchitecture : options.architectures.front();
  PTXTarget machine(architecture, PTXTarget::neededVersion(module, architecture), options.contract);
  if (Error error = machine.optimize(module, toolkit.libdevice))
    return error;
  return machine.emit(module);
}

std::optional<std::string> compileDeviceFunctions(std::unique_ptr<Module> source,
                                                  ArrayRef<KernelInfo> functions,
                                                  const CompileOptions &options,
                                                  SourceContext &sources) {
  if (!exportDeviceFunctions(*source, functions, sources))
    return std::nullopt;
  Expected<std::string> text = generate(*source, options);
  if (text)
    return std::move(*text);
  sources.report({.message = toString(text.takeError()), .where = {}, .notes = {}});
  return std::nullopt;
}

} // namespace kernelc
