#include "kernelc/Pipeline/Unit.h"

#include "UnitFacts.h"
#include "kernelc/Import/Adopt.h"
#include "kernelc/Support/Linking.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MD5.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace kernelc {

static constexpr StringLiteral factsName = "kernelc.unit",
                               annotationsName = "llvm.global.annotations";

static StringSet<> findDeviceFunctions(const Module &module) {
  StringSet<> names;
  for (const Function &function : module)
    if (function.hasMetadata(cudaFunctionKind))
      names.insert(function.getName());
  if (const GlobalVariable *annotations = module.getGlobalVariable(annotationsName))
    for (const Value *entry : annotations->getInitializer()->operand_values())
      if (StringRef text;
          getConstantStringInfo(cast<Constant>(entry)->getOperand(1), text) && text == "kc::device")
        names.insert(cast<Constant>(entry)->getOperand(0)->getName());
  return names;
}

std::vector<std::string> findForeignCallees(const Module &module, const KernelInfo &kernel) {
  const StringSet<> device = findDeviceFunctions(module);
  std::vector<std::string> callees;
  SetVector<const Value *> reached;
  if (!device.empty())
    reached.insert(module.getFunction(kernel.function));
  auto follow = [&](const User &user) {
    reached.insert_range(make_filter_range(user.operand_values(), IsaPred<Constant>));
  };
  for (size_t next = 0; next < reached.size(); ++next) {
    const auto *function = dyn_cast<Function>(reached[next]);
    if (!function)
      follow(*cast<Constant>(reached[next]));
    else if (!function->isDeclaration())
      for_each(instructions(*function), follow);
    else if (device.contains(function->getName()))
      callees.push_back(function->getName().str());
  }
  return callees;
}

static std::string makeAbsolute(StringRef file) {
  SmallString<128> path(file);
  (void)sys::fs::make_absolute(path);
  sys::path::remove_dots(path);
  return path.str().str();
}

static void keepOnly(Module &module, const StringSet<> &visible) {
  for (GlobalValue &global : make_early_inc_range(module.global_values())) {
    if (global.hasAppendingLinkage())
      global.eraseFromParent();
    else if (auto *object = dyn_cast<GlobalObject>(&global))
      object->setComdat(nullptr);
  }
  // The linker may replace a weak definition, so a kernel must not count on it.
  for (Function &function : module)
    if (function.isInterposable())
      function.deleteBody();
  for (GlobalValue &global : module.global_values()) {
    if (global.isDeclaration() || global.isInterposable())
      continue;
    if (!visible.contains(global.getName()))
      global.setLinkage(GlobalValue::InternalLinkage);
    else
      global.setLinkage(GlobalValue::WeakODRLinkage);
  }
  ModuleAnalysisManager unused;
  GlobalDCEPass().run(module, unused);
}

std::string writeUnit(const Module &module, MutableArrayRef<KernelInfo> kernels,
                      const CompileOptions &options, SourceContext &sources) {
  Unit unit{CloneModule(module), std::vector(kernels.begin(), kernels.end()), options, {}};
  Module &code = *unit.code;
  StringSet<> visible;
  for (const auto &entry : findDeviceFunctions(code))
    if (!code.getNamedValue(entry.getKey())->isDiscardableIfUnused())
      visible.insert(entry.getKey());
  for (KernelInfo &kernel : unit.kernels) {
    visible.insert(kernel.function);
    kernel.place.file = makeAbsolute(kernel.place.file);
  }
  keepOnly(code, visible);

  // The linker may run in another folder.
  DebugInfoFinder finder;
  finder.processModule(code);
  SetVector<DIFile *> files;
  SmallVector<DIScope *> scopes(finder.scopes());
  append_range(scopes, finder.subprograms());
  for (const DIScope *scope : scopes)
    if (DIFile *file = scope->getFile())
      files.insert(file);
  for (DIFile *file : files) {
    const std::string path = makeAbsolute(file->getFilename());
    if (sources.isLibraryFile(file->getFilename()))
      unit.libraryFiles.push_back(path);
    file->replaceOperandWith(0, MDString::get(code.getContext(), path));
  }

  code.getOrInsertNamedMetadata(factsName)->addOperand(
      MDTuple::get(code.getContext(), MDString::get(code.getContext(), printUnitFacts(unit))));
  std::string bitcode;
  raw_string_ostream stream(bitcode);
  WriteBitcodeToFile(code, stream);
  const std::string digest = toHex(MD5::hash(arrayRefFromStringRef(bitcode)));
  for (KernelInfo &kernel : kernels)
    kernel.descriptor += "." + digest;
  char size[8];
  support::endian::write64le(size, bitcode.size());
  return (unitMagic + (kernels.empty() ? finishedMark : unfinishedMark) +
          StringRef(size, sizeof size) + bitcode)
      .str();
}

static Expected<Unit> readUnit(StringRef bitcode, LLVMContext &context) {
  const std::unique_ptr<MemoryBuffer> aligned = MemoryBuffer::getMemBufferCopy(bitcode);
  Unit unit;
  if (Error error = parseBitcodeFile(*aligned, context).moveInto(unit.code))
    return error;
  NamedMDNode *facts = unit.code->getNamedMetadata(factsName);
  if (!facts ||
      !parseUnitFacts(cast<MDString>(facts->getOperand(0)->getOperand(0))->getString(), unit))
    return createStringError("'" + unit.code->getSourceFileName() +
                             "' was compiled by another release of kernelc; compile it again");
  facts->eraseFromParent();
  for (KernelInfo &kernel : unit.kernels)
    kernel.descriptor += "." + toHex(MD5::hash(arrayRefFromStringRef(bitcode)));
  return unit;
}

Expected<std::vector<Unit>> readUnits(StringRef file, LLVMContext &context) {
  std::vector<Unit> units;
  StringSet<> seen;
  constexpr size_t headerBytes = 1 + 8;
  for (StringRef rest = file.split(unitMagic).second; rest.size() > headerBytes;
       rest = rest.split(unitMagic).second) {
    const StringRef bitcode = rest.substr(headerBytes, support::endian::read64le(rest.data() + 1));
    rest = rest.drop_front(headerBytes + bitcode.size());
    if (!seen.insert(bitcode).second)
      continue;
    if (Error error = readUnit(bitcode, context).moveInto(units.emplace_back()))
      return error;
  }
  return units;
}

std::unique_ptr<Module> linkUnit(const Unit &unit, ArrayRef<Unit> units) {
  std::unique_ptr<Module> linked = CloneModule(*unit.code);
  auto supplies = [&](const Unit &other) {
    return any_of(*other.code, [&](const Function &function) {
      const Function *wanted = linked->getFunction(function.getName());
      return !function.isDeclaration() && function.hasWeakODRLinkage() && wanted &&
             wanted->isDeclaration();
    });
  };
  while (true) {
    const Unit *other = find_if(units, supplies);
    if (other == units.end()) {
      bridgeCalls(*linked);
      return linked;
    }
    std::unique_ptr<Module> code = CloneModule(*other->code);
    // Files may differ in these, and the importer reads none.
    if (NamedMDNode *flags = code->getModuleFlagsMetadata())
      flags->eraseFromParent();
    if (Linker::linkModules(*linked, std::move(code), Linker::LinkOnlyNeeded))
      return linked;
  }
}

} // namespace kernelc
