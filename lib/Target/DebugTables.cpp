// The variables that kernelc-gdb.py reads, in the frame that calls a kernel on the CPU device:
//   kc_ids     the thread's index, the block's index, the block's extents and the grid's, 3 words
//   each kc_arrays  for each handle: the rank, the address, 6 extents and 6 strides

#include "kernelc/Target/Descriptors.h"

#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/IRBuilder.h"

using namespace llvm;
using kc::abi::max_rank, kc::abi::Shape, kc::abi::Thread;

namespace kernelc {
namespace {

constexpr unsigned rowWords = 2 + 2 * max_rank;

class TableWriter {
public:
  explicit TableWriter(Function &function)
      : function(function), builder(&function.front(), function.front().begin()) {
    builder.SetCurrentDebugLocation({});
  }

  void writeIds();
  void writeArrays(const KernelInfo &kernel, const EntryInfo &entry);

private:
  Value *load(Value *base, size_t offset, unsigned bytes = 8) {
    return builder.CreateZExt(
        builder.CreateLoad(builder.getIntNTy(8 * bytes),
                           builder.CreatePtrAdd(base, builder.getInt64(offset))),
        builder.getInt64Ty());
  }
  Value *getThread() const { return function.getArg(1); }
  void declare(StringRef name, ArrayRef<Value *> words);

  Function &function;
  IRBuilder<> builder;
};

} // namespace

void TableWriter::declare(StringRef name, ArrayRef<Value *> words) {
  AllocaInst *slot = builder.CreateAlloca(ArrayType::get(builder.getInt64Ty(), words.size()));
  for (const auto [position, word] : enumerate(words))
    builder.CreateStore(word, builder.CreateConstGEP1_64(word->getType(), slot, position));
  DISubprogram *scope = function.getSubprogram();
  DIBuilder debug(*function.getParent(), /*AllowUnresolved=*/false, scope->getUnit());
  DIType *type = debug.createArrayType(
      64 * words.size(), 64, debug.createBasicType("long", 64, dwarf::DW_ATE_signed),
      debug.getOrCreateArray(debug.getOrCreateSubrange(0, static_cast<int64_t>(words.size()))));
  debug.insertDeclare(
      slot, debug.createAutoVariable(scope, name, scope->getFile(), scope->getLine(), type),
      debug.createExpression(), DILocation::get(function.getContext(), scope->getLine(), 0, scope),
      builder.GetInsertPoint());
}

void TableWriter::writeIds() {
  constexpr std::pair<size_t, unsigned> fields[] = {{offsetof(Thread, thread_idx), 4},
                                                    {offsetof(Thread, block_idx), 8},
                                                    {offsetof(Shape, block), 4},
                                                    {offsetof(Shape, grid), 8}};
  SmallVector<Value *> words;
  for (const auto &[offset, bytes] : fields)
    for (const size_t axis : seq<size_t>(3))
      words.push_back(load(getThread(), offset + axis * bytes, bytes));
  declare("kc_ids", words);
}

void TableWriter::writeArrays(const KernelInfo &kernel, const EntryInfo &entry) {
  size_t rows = 1 + kernel.slices.size();
  for (const SharedArrayInfo &array : entry.sharedArrays)
    rows = std::max<size_t>(rows, 1 + array.handle);
  SmallVector<Value *> words(rows * rowWords, builder.getInt64(0));
  for (const auto [number, slice] : enumerate(kernel.slices)) {
    Value **row = &words[(1 + number) * rowWords];
    auto field = [&](unsigned offset) {
      return load(function.getArg(0), kernel.params[slice.param].offset + slice.offset + offset);
    };
    row[0] = builder.getInt64(slice.rank);
    row[1] = field(SliceLayout::data());
    for (const unsigned axis : seq(slice.rank)) {
      row[2 + axis] = field(SliceLayout::extent(axis));
      row[2 + max_rank + axis] = field(SliceLayout{slice.rank}.stride(axis));
    }
  }
  for (const SharedArrayInfo &array : entry.sharedArrays) {
    Value **row = &words[size_t{array.handle} * rowWords];
    row[0] = builder.getInt64(std::max<size_t>(array.extents.size(), 1));
    row[1] = builder.CreateAdd(load(getThread(), offsetof(Thread, shared)),
                               builder.getInt64(array.offset));
    if (array.extents.empty()) {
      row[2] = builder.CreateUDiv(load(getThread(), offsetof(Shape, shared_bytes), 4),
                                  builder.getInt64(array.elementBytes));
      row[2 + max_rank] = builder.getInt64(1);
    }
    int64_t stride = 1;
    for (const size_t axis : reverse(seq(array.extents.size()))) {
      row[2 + axis] = builder.getInt64(array.extents[axis]);
      row[2 + max_rank + axis] =
          builder.getInt64(std::exchange(stride, stride * array.extents[axis]));
    }
  }
  declare("kc_arrays", words);
}

void addDebugTables(Module &module, ArrayRef<KernelInfo> kernels, const ImageInfo &image) {
  for (const auto [kernel, forms] : zip(kernels, image.entries)) {
    for (const EntryInfo &form : forms) {
      Function &function = *module.getFunction(form.symbol);
      const DISubprogram *scope = function.getSubprogram();
      if (kernel.track == kc::abi::Track::tile || !scope ||
          scope->getUnit()->getEmissionKind() != DICompileUnit::FullDebug)
        continue;
      TableWriter writer(function);
      writer.writeIds();
      writer.writeArrays(kernel, form);
    }
  }
}

} // namespace kernelc
