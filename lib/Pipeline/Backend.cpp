#include "Backend.h"

namespace kernelc {

static llvm::Error generate(BackendJob &job, const Toolkit &toolkit) {
  PTXTarget machine(job.architecture, job.contract);
  if (llvm::Error error = machine.optimize(*job.module, toolkit.libdevice))
    return error;
  if (job.wantsIR)
    llvm::raw_string_ostream(job.text) << *job.module;
  else if (llvm::Error error = machine.emit(*job.module).moveInto(job.text))
    return llvm::createStringError("kernelc cannot compile this file's kernels: " +
                                   toString(std::move(error)) + " [kc-unsupported]");
  if (!job.wantsCubin || toolkit.ptxas.empty())
    return llvm::Error::success();
  return assemblePTX(job.text, job.architecture, toolkit.ptxas).moveInto(job.cubin);
}

void BackendJob::run(const Toolkit &toolkit) {
  if (llvm::Error failure = generate(*this, toolkit))
    error = toString(std::move(failure));
  module.reset();
}

} // namespace kernelc
