// The `kernelc` command.
#include "Commands.h"
#include "Process.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;
using namespace kernelc;

static Expected<int> dispatch(const Options &options) {
  switch (options.command) {
  case Command::Run:
    return run(options);
  case Command::Build:
    return options.hasSetting("python") && options.links() ? buildPythonModule(options)
                                                           : build(options);
  case Command::Check:
    return check(options);
  case Command::Link:
    return link(options.programArguments, Installation::find());
  case Command::New:
    return newProject(options);
  case Command::Flags:
    return printFlags(options);
  case Command::Explain:
    return explain(options);
  case Command::Profile:
    return profile(options);
  case Command::Sanitize:
    return sanitize(options);
  case Command::Debug:
    return debug(options);
  case Command::Doctor:
    return doctor(options);
  case Command::Help:
    printHelp(outs());
    return ExitFine;
  case Command::Version:
    outs() << "kernelc " KERNELC_VERSION " (LLVM " LLVM_VERSION_STRING ")\n";
    return ExitFine;
  }
  llvm_unreachable("unknown command");
}

static void report(Error error) {
  WithColor::error(errs(), "kernelc") << toString(std::move(error)) << "\n";
}

int main(int argc, const char **argv) {
  Expected<Options> options = Options::parse(ArrayRef(argv, argc).drop_front());
  if (!options) {
    report(options.takeError());
    errs() << "See 'kernelc --help'.\n";
    return ExitUsage;
  }
  if (options->command != Command::Doctor)
    deferTermination();
  Expected<int> status = dispatch(*options);
  finishTermination();
  if (!status) {
    report(status.takeError());
    return ExitRejected;
  }
  return *status;
}
