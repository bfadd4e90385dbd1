// The function that a launch starts: it has our parameter layout, and calls the kernel with the
// host's calling convention.

#include "Importer.h"

#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace kernelc::import {

DebugLoc createScope(Function &entry, const Function &kernel) {
  const DISubprogram *inner = kernel.getSubprogram();
  if (!inner)
    return {};
  DIBuilder builder(*entry.getParent(), /*AllowUnresolved=*/false, inner->getUnit());
  DISubprogram *scope = builder.createFunction(
      inner->getFile(), entryFunctionName, "", inner->getFile(), inner->getLine(),
      builder.createSubroutineType(builder.getOrCreateTypeArray({nullptr})), inner->getLine(),
      DINode::FlagArtificial, DISubprogram::SPFlagDefinition | DISubprogram::SPFlagLocalToUnit);
  entry.setSubprogram(scope);
  return DILocation::get(entry.getContext(), inner->getLine(), 0, scope);
}

Function *createEntry(Importer &importer, ObjectTable &objects) {
  const KernelInfo &info = *importer.kernel;
  Function *kernel = importer.module.getFunction(info.function);
  IRBuilder<> builder(importer.module.getContext());
  Function *entry = Function::Create(FunctionType::get(builder.getVoidTy(), false),
                                     Function::ExternalLinkage, "kc.entry", importer.module);
  importer.entry = entry;
  builder.SetInsertPoint(BasicBlock::Create(builder.getContext(), "", entry));
  builder.SetCurrentDebugLocation(createScope(*entry, *kernel));

  SmallVector<Value *> arguments(kernel->arg_size());
  for (auto [position, param] : enumerate(info.params)) {
    const Align alignment(param.alignment);
    uint64_t size = param.size; // A coerced argument may be wider than its parameter.
    for (const ArgumentPiece &piece : param.pieces)
      if (!piece.indirect)
        size =
            std::max<uint64_t>(size, piece.offset + entry->getDataLayout().getTypeStoreSize(
                                                        kernel->getArg(piece.argument)->getType()));
    AllocaInst *copy =
        builder.CreateAlloca(ArrayType::get(builder.getInt8Ty(), size), nullptr, param.name);
    copy->setAlignment(alignment);
    builder.CreateMemCpy(copy, alignment,
                         objects.createAddress(builder, objects.getParam(position)), alignment,
                         param.size);
    auto at = [&](unsigned offset) { return builder.CreatePtrAdd(copy, builder.getInt64(offset)); };

    for (auto [number, slice] : enumerate(info.slices))
      if (slice.param == position)
        builder.CreateStore(builder.getInt64(ObjectTable::getSlice(number)),
                            at(slice.offset + SliceLayout{slice.rank}.handle()));

    for (const ArgumentPiece &piece : param.pieces) {
      Type *type = kernel->getArg(piece.argument)->getType();
      Value *&argument = arguments[piece.argument];
      if (piece.indirect)
        argument = copy;
      else if (type->isIntegerTy(1))
        argument = builder.CreateIsNotNull(builder.CreateLoad(builder.getInt8Ty(), copy));
      else
        argument = builder.CreateAlignedLoad(type, at(piece.offset),
                                             commonAlignment(alignment, piece.offset));
    }
  }
  builder.CreateCall(kernel, arguments);
  builder.CreateRetVoid();
  return entry;
}

} // namespace kernelc::import
