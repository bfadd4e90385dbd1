#include "Backend.h"

namespace kernelc {

static llvm::Error generate(BackendJob &job, const Toolkit &toolkit) {
  const unsigned ptxVersion = PTXTarget::neededVersion(*job.module, job.architecture);
  PTXTarget machine(job.architecture, ptxVersion, job.contract);
  if (llvm::Error error = machine.optimize(*job.module, toolkit.libdevice))
    return error;
  if (job.wantsIR) {
    llvm::raw_string_ostream(job.text) << *job.module;
  } else if (llvm::Error error = machine.emit(*job.module).moveInto(job.text)) {
    job.tag = Tag::Unsupported;
    return llvm::createStringError("kernelc cannot compile this file's kernels: " +
                                   toString(std::move(error)));
  }
  if (!job.wantsCubin || toolkit.ptxas.empty())
    return llvm::Error::success();
  llvm::Error error =
      assemblePTX(job.text, job.architecture, toolkit.ptxas, job.hasIdleCores).moveInto(job.cubin);
  if (!error)
    return error;
  job.assemblerRefusal = toString(probeAssembler(job.architecture, ptxVersion, toolkit.ptxas));
  if (job.assemblerRefusal.empty())
    return error;
  consumeError(std::move(error));
  return llvm::Error::success();
}

void BackendJob::run(const Toolkit &toolkit) {
  if (llvm::Error failure = generate(*this, toolkit))
    error = toString(std::move(failure));
  module.reset();
}

} // namespace kernelc
