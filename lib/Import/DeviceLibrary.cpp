// Links DeviceLibrary/Library.cpp, which the build compiles to bitcode.

#include "Importer.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"

using namespace llvm;

namespace kernelc::import {

alignas(4) static const unsigned char bitcode[] = {
#include "DeviceLibrary.inc"
};

void linkDeviceLibrary(Module &module) {
  const MemoryBufferRef buffer(StringRef(reinterpret_cast<const char *>(bitcode), sizeof(bitcode)),
                               "device library");
  std::unique_ptr<Module> library = cantFail(getLazyBitcodeModule(buffer, module.getContext()));
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  cantFail(library->materializeMetadata());
  // Its flags, such as the size of wchar_t, must not clash with the user's.
  if (NamedMDNode *flags = library->getModuleFlagsMetadata())
    flags->eraseFromParent();
  Linker::linkModules(module, std::move(library), Linker::LinkOnlyNeeded);
}

} // namespace kernelc::import
