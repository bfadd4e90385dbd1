#include "Bitcode.h"

#include "Clang.h"
#include "kernelc/Support/Linking.h"
#include "llvm/Bitcode/BitcodeWriter.h"

using namespace llvm;

namespace kernelc::cuda {

static void printForMake(raw_ostream &out, StringRef path) {
  for (const char letter : path) {
    if (StringRef(" #$").contains(letter))
      out << (letter == '$' ? '$' : '\\');
    out << letter;
  }
}

Error writeBitcode(const Unit &unit, const Settings &settings, const BitcodeFiles &files) {
  LLVMContext context;
  Expected<Compiled> compiled = compile(unit, settings, context, /*withHost=*/false);
  if (!compiled)
    return createStringError("'" + unit.path + "' does not compile:\n" +
                             toString(compiled.takeError()));
  NamedMDNode *userFiles = compiled->device->getOrInsertNamedMetadata(userFilesName);
  for (const std::string &path : compiled->userFiles)
    for (const std::string &spelling : {path, "./" + path})
      userFiles->addOperand(MDTuple::get(context, MDString::get(context, spelling)));
  Error error = writeToOutput(files.bitcode, [&](raw_ostream &out) {
    WriteBitcodeToFile(*compiled->device, out);
    return Error::success();
  });
  if (error || files.depfile.empty())
    return error;
  return writeToOutput(files.depfile, [&](raw_ostream &out) {
    printForMake(out, files.target);
    out << ":";
    for (const std::string &path : compiled->userFiles)
      printForMake(out << " ", path);
    out << "\n";
    return Error::success();
  });
}

} // namespace kernelc::cuda
