// The vector in which a slice's row ends. Each set bit of its length is one aligned access, the
// widest first: 7 elements are 4, 2 and 1.

#include "Lowering.h"

using namespace mlir;

namespace kernelc::tile {

Value TileLowering::hasPart(Value count, uint32_t width) {
  return compare(arith::CmpIPredicate::ne, make<arith::AndIOp>(count, constant(width)),
                 constant(0));
}

TileLowering::Values TileLowering::advance(ValueRange indices, Value distance) {
  Values further(indices);
  further.back() = make<arith::AddIOp>(further.back(), resize(distance, 64));
  return further;
}

TileLowering::Values TileLowering::findPart(ValueRange first, Value count, uint32_t width) {
  return advance(first, make<arith::AndIOp>(count, constant(-2 * int64_t{width})));
}

TileLowering::Values TileLowering::loadTails(ArrayRef<Tail> tails) {
  Values parts;
  for (const Tail &tail : tails)
    for (uint32_t width = 1; width < tail.vector; width *= 2) {
      const Value pad = pack(Values(width, tail.pad));
      llvm::append_range(parts, when(hasPart(tail.count, width), pad, [&] {
                           return Values{loadAt(tail.buffer,
                                                findPart(tail.first, tail.count, width),
                                                pad.getType())};
                         }));
    }

  Values vectors;
  const Value *part = parts.begin();
  for (const Tail &tail : tails) {
    // The narrower parts and then padding. It follows the next part, or else takes its place.
    Value rest = tail.pad;
    for (uint32_t width = 1; width < tail.vector; width *= 2, ++part) {
      const Value exists = hasPart(tail.count, width);
      Values both = unpack(select(exists, *part, rest));
      llvm::append_range(both, unpack(select(exists, rest, pack(Values(width, tail.pad)))));
      rest = pack(both);
    }
    vectors.push_back(rest);
  }
  return vectors;
}

void TileLowering::writeTail(Value vector, ValueRange first, Value count,
                             function_ref<void(Value, ValueRange)> write) {
  for (Values rest = unpack(vector); rest.size() > 1;) {
    const uint32_t width = rest.size() / 2;
    const Value exists = hasPart(count, width), part = pack(ArrayRef(rest).take_front(width));
    when(exists, {}, [&] {
      write(part, findPart(first, count, width));
      return Values();
    });
    rest = unpack(select(exists, pack(ArrayRef(rest).drop_front(width)), part));
  }
}

} // namespace kernelc::tile
