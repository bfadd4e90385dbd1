// Bit-fields that share a word would be one value in a loop, with no closed form. Each read gets a
// value of its own, from the writes to just its bits.

#include "Steps.h"
#include "Translator.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace kernelc::cuda {
namespace {

class FieldReader {
public:
  explicit FieldReader(Function &function) : function(function) {}

  /// `width` bits of `word`, from the bit `low` on. All lie inside it. The result has at least a
  /// byte, since the prover finds no closed form for a condition.
  Value *read(Value *word, unsigned low, unsigned width) {
    auto step = [=, this](IRBuilderBase &builder, Value *value) {
      return readStep(builder, value, low, width);
    };
    return translators
        .try_emplace({low, width}, function,
                     IntegerType::get(function.getContext(), std::max(width, 8U)), step)
        .first->second(word);
  }

private:
  Value *readStep(IRBuilderBase &builder, Value *word, unsigned low, unsigned width);

  Function &function;
  std::map<std::pair<unsigned, unsigned>, Translator> translators;
};

} // namespace

Value *FieldReader::readStep(IRBuilderBase &builder, Value *word, unsigned low, unsigned width) {
  Constant *zero = builder.getIntN(std::max(width, 8U), 0);
  Value *left = nullptr, *right = nullptr;
  uint64_t shift = 0;
  auto fits = [&](uint64_t start) {
    return start + width <= left->getType()->getIntegerBitWidth();
  };
  if (match(word, m_And(m_Value(left), m_Value(right))) && isa<ConstantInt>(right)) {
    Value *mask = read(right, low, width);
    if (mask == zero)
      return zero;
    left = read(left, low, width);
    return cast<ConstantInt>(mask)->getValue().isMask(width) ? left : builder.CreateAnd(left, mask);
  }
  if (match(word, m_Or(m_Value(left), m_Value(right)))) {
    left = read(left, low, width);
    return builder.CreateOr(left, read(right, low, width));
  }
  if (match(word, m_Shl(m_Value(left), m_ConstantInt(shift))) &&
      (shift <= low || shift >= low + width))
    return shift <= low ? read(left, low - shift, width) : zero;
  if (match(word, m_LShr(m_Value(left), m_ConstantInt(shift))) && shift < 64 && fits(low + shift))
    return read(left, low + shift, width);
  if (match(word, m_CombineOr(m_ZExt(m_Value(left)), m_Trunc(m_Value(left))))) {
    if (low >= left->getType()->getIntegerBitWidth())
      return zero;
    if (fits(low))
      return read(left, low, width);
  }
  return builder.CreateZExt(builder.CreateTrunc(low == 0 ? word : builder.CreateLShr(word, low),
                                                builder.getIntNTy(width)),
                            zero->getType());
}

void separateBitFields(Subject &subject) {
  // Clang names the last step of a read so.
  const auto reads =
      filter_to_vector(make_pointer_range(instructions(subject.entry)), [](Instruction *each) {
        return isa<TruncInst>(each) && each->getName().starts_with("bf.cast");
      });
  FieldReader reader(subject.entry);
  for (Instruction *read : reads) {
    Value *field = reader.read(read->getOperand(0), 0, read->getType()->getIntegerBitWidth());
    IRBuilder<> builder(read);
    read->replaceAllUsesWith(read->getType()->isIntegerTy(1)
                                 ? builder.CreateIsNotNull(field)
                                 : builder.CreateTrunc(field, read->getType()));
  }
  if (!reads.empty())
    import::simplify(subject.importer, subject.entry);
}

} // namespace kernelc::cuda
