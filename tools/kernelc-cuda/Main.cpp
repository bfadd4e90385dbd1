#include "kernelc/Cuda/Command.h"

int main(int argc, const char **argv) {
  return kernelc::cuda::runCommand(llvm::ArrayRef(argv, argc).drop_front());
}
