#include "Steps.h"

#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace kernelc::cuda {

using Numbers = SmallVector<std::pair<Type *, uint64_t>, maxUninitialised>;

/// Appends the integers and floats of `type` with their offsets. False if they are too many.
static bool findNumbers(Type *type, uint64_t offset, const DataLayout &layout, Numbers &numbers) {
  if (auto *record = dyn_cast<StructType>(type))
    return all_of(seq(record->getNumElements()), [&](unsigned member) {
      return findNumbers(record->getElementType(member),
                         offset + layout.getStructLayout(record)->getElementOffset(member), layout,
                         numbers);
    });
  if (auto *array = dyn_cast<ArrayType>(type))
    return array->getNumElements() <= maxUninitialised &&
           all_of(seq(array->getNumElements()), [&](uint64_t index) {
             return findNumbers(array->getElementType(),
                                offset + index * layout.getTypeAllocSize(array->getElementType()),
                                layout, numbers);
           });
  if (type->isIntegerTy() || type->isFloatingPointTy())
    numbers.emplace_back(type, offset);
  return numbers.size() <= maxUninitialised;
}

static Function *getUninitialised(Module &module, Type *type) {
  std::string name;
  raw_string_ostream(name) << uninitialisedName << "." << *type;
  auto *function = cast<Function>(module.getOrInsertFunction(name, type).getCallee());
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  return function;
}

void exposeUninitialisedVariables(Module &module, SourceContext &sources) {
  for (Function &function : module) {
    const DISubprogram *source = function.getSubprogram();
    if (function.isDeclaration() || !source || sources.isLibraryFile(source->getFilename()))
      continue;
    const auto variables =
        filter_to_vector(make_pointer_range(function.front()), IsaPred<AllocaInst>);
    for (Instruction *instruction : variables) {
      auto *variable = cast<AllocaInst>(instruction);
      Numbers numbers;
      if (!findNumbers(variable->getAllocatedType(), 0, module.getDataLayout(), numbers))
        continue;
      for (DbgVariableRecord *declaration : findDVRDeclares(variable)) {
        if (declaration->getVariable()->isParameter() || declaration->getVariable()->isArtificial())
          continue;
        IRBuilder<> builder(declaration->getMarker()->MarkedInstr);
        for (const auto &[type, offset] : numbers)
          builder.CreateAlignedStore(
              builder.CreateCall(getUninitialised(module, type)),
              offset == 0 ? variable : builder.CreatePtrAdd(variable, builder.getInt64(offset)),
              commonAlignment(variable->getAlign(), offset));
      }
    }
  }
}

} // namespace kernelc::cuda
