#include "Aliases.h"
#include "Padding.h"
#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"
#include "kernelc/Support/TaggedDiagnostic.h"

#include "kc/device/markers.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using kc::detail::TileBody;

namespace kernelc::tile {

#define GEN_PASS_DEF_RAISEMARKERSPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

static LogicalResult refuse(Operation *op, const Twine &message) {
  return emitUserError(op->getLoc(), Tag::Unsupported) << message;
}

static int64_t getConstant(Value value) { return getConstantIntValue(value).value_or(0); }

static bool isMarker(Operation *op, StringRef callee) {
  auto marker = dyn_cast_or_null<MarkerOp>(op);
  return marker && marker.getCallee() == callee;
}

/// Null after an error.
static TileType getCheckedType(MarkerOp marker, ArrayRef<int64_t> shape, uint64_t code) {
  const Location loc = marker.getLoc();
  const Element element = symbolizeElement(code).value_or(Element::boolean);
  const IntegerAttr blocks = getMark<SpreadMark>(marker->getParentOfType<simt::KernelOp>());
  if (failed(verifyTileSize(loc, shape, element, blocks ? blocks.getInt() : 1)))
    return nullptr;
  return TileType::getChecked([&] { return emitError(loc); }, loc.getContext(), shape, element);
}

static TileType decodeType(MarkerOp marker, unsigned argument) {
  const kc::detail::TileCode code{static_cast<uint64_t>(getConstant(marker.getOperand(argument)))};
  SmallVector<int64_t> shape;
  for (const unsigned axis : llvm::seq(std::min<unsigned>(code.rank(), kc::abi::max_tile_rank)))
    shape.push_back(code.extent(axis));
  return getCheckedType(marker, shape, static_cast<uint64_t>(code.element()));
}

static Value fromBits(ImplicitLocOpBuilder &builder, Value bits, Type scalar) {
  const Value narrow =
      scalar.getIntOrFloatBitWidth() == 64
          ? bits
          : arith::TruncIOp::create(builder, builder.getIntegerType(scalar.getIntOrFloatBitWidth()),
                                    bits);
  return builder.createOrFold<arith::BitcastOp>(scalar, narrow);
}

static Value toBits(ImplicitLocOpBuilder &builder, Value scalar) {
  const unsigned width = scalar.getType().getIntOrFloatBitWidth();
  const Value bits = builder.createOrFold<arith::BitcastOp>(builder.getIntegerType(width), scalar);
  return width == 64 ? bits : arith::ExtUIOp::create(builder, builder.getI64Type(), bits);
}

/// The values that control flow makes one with `use`, and the operands that it joins it with.
static void findJoined(OpOperand &use, SmallVectorImpl<Value> &values,
                       SmallVectorImpl<OpOperand *> &operands) {
  Operation *user = use.getOwner();
  Operation *owner = user->hasTrait<OpTrait::IsTerminator>() ? user->getParentOp() : user;
  unsigned number = use.getOperandNumber();
  if (auto select = dyn_cast<arith::SelectOp>(user)) {
    values.push_back(select);
    operands.append({&select.getTrueValueMutable(), &select.getFalseValueMutable()});
  } else if (auto branch = dyn_cast<scf::IfOp>(owner)) {
    values.push_back(branch.getResult(number));
    operands.append(
        {&branch.thenYield()->getOpOperand(number), &branch.elseYield()->getOpOperand(number)});
  } else if (auto loop = dyn_cast<scf::ForOp>(owner);
             loop && (user != loop || number >= loop.getNumControlOperands())) {
    number -= user == loop ? loop.getNumControlOperands() : 0;
    values.append({loop.getRegionIterArg(number), loop.getResult(number)});
    operands.append(
        {&loop.getInitArgsMutable()[number], &loop.getBody()->back().getOpOperand(number)});
  } else if (auto loop = dyn_cast<scf::WhileOp>(owner); loop && isa<scf::ConditionOp>(user)) {
    values.append({loop.getAfterArguments()[number - 1], loop.getResult(number - 1)});
  } else if (auto loop = dyn_cast<scf::WhileOp>(owner)) {
    values.push_back(loop.getBeforeArguments()[number]);
    operands.append({&loop->getOpOperand(number), &loop.getYieldOp()->getOpOperand(number)});
  }
}

namespace {

class MarkerRaiser {
public:
  explicit MarkerRaiser(simt::KernelOp kernel) : kernel(kernel) {}
  LogicalResult run();

private:
  /// Replaces `handle` by `tile`, and gives its type to whatever control flow makes of it.
  void replaceHandle(Value handle, Value tile);
  LogicalResult expectTiles(Operation *op, ValueRange operands);
  LogicalResult raise(MarkerOp marker);
  Operation *createOp(ImplicitLocOpBuilder &builder, MarkerOp marker);
  LogicalResult raiseBody(MarkerOp begin);
  LogicalResult finishJoins();

  simt::KernelOp kernel;
  SmallVector<std::pair<OpOperand *, Type>> joins;
};

} // namespace

void MarkerRaiser::replaceHandle(Value handle, Value tile) {
  handle.replaceAllUsesWith(tile);
  for (SmallVector<Value> worklist{tile}; !worklist.empty();) {
    SmallVector<Value> values;
    SmallVector<OpOperand *> operands;
    for (OpOperand &use : worklist.pop_back_val().getUses())
      findJoined(use, values, operands);
    for (OpOperand *operand : operands)
      joins.emplace_back(operand, tile.getType());
    for (Value value : values)
      if (!isa<TileType>(value.getType())) {
        value.setType(tile.getType());
        worklist.push_back(value);
      }
  }
}

/// A path on which a tile was never made, and so is never used, hands over a constant.
LogicalResult MarkerRaiser::finishJoins() {
  for (auto [operand, type] : joins) {
    Operation *user = operand->getOwner();
    if (operand->get().getType() == type)
      continue;
    if (!matchPattern(operand->get(), m_Constant()))
      return refuse(user, "tiles of different types meet here");
    OpBuilder builder(user);
    operand->set(ub::PoisonOp::create(builder, user->getLoc(), type));
  }
  return success();
}

LogicalResult MarkerRaiser::expectTiles(Operation *op, ValueRange operands) {
  if (llvm::all_of(operands.getTypes(), llvm::IsaPred<TileType>))
    return success();
  return refuse(op,
                "this tile comes from memory, but tiles live in registers: index an array of tiles "
                "with constants, or in a loop with a constant number of turns");
}

Operation *MarkerRaiser::createOp(ImplicitLocOpBuilder &builder, MarkerOp marker) {
  const StringRef name = marker.getCallee();
  const OperandRange arguments = marker.getArguments();
  auto areTiles = [&](ValueRange operands) { return succeeded(expectTiles(marker, operands)); };
  auto indices = [&] {
    return arguments.slice(2, cast<simt::BufferType>(arguments[0].getType()).getRank());
  };

  auto rows = [&]() -> SmallVector<Value> {
    if (!isRagged(arguments[0]))
      return {};
    auto own = GroupOp::create(builder, arguments[0]);
    return {own.getFirst(), own.getEnd()};
  };

  if (name == "group")
    return GroupOp::create(builder, arguments[0]);
  if (name == "take")
    return areTiles(arguments) ? createTake(builder, arguments[0], arguments[1]) : nullptr;
  if (name == "iota") {
    const TileType type = decodeType(marker, 0);
    return type ? IotaOp::create(builder, type, getConstant(arguments[1])) : nullptr;
  }
  if (name == "load") {
    const TileType type = decodeType(marker, 6);
    return type ? LoadOp::create(builder, type, arguments[0], indices(), rows(),
                                 fromBits(builder, arguments[8], type.getScalarType()),
                                 getConstant(arguments[7]) != 0, /*fetcher=*/nullptr)
                : nullptr;
  }
  if (name == "store")
    return areTiles(arguments[6]) ? StoreOp::create(builder, arguments[6], arguments[0], indices(),
                                                    rows(), /*boxes=*/nullptr)
                                  : nullptr;
  if (name == "gather") {
    const TileType type = areTiles(indices()) ? decodeType(marker, 8) : nullptr;
    return type ? GatherOp::create(builder, type, arguments[0], indices(),
                                   fromBits(builder, arguments[9], type.getScalarType()),
                                   /*run=*/nullptr, /*fetcher=*/nullptr)
                : nullptr;
  }
  if (name == "scatter") {
    if (!areTiles(indices()) || !areTiles(arguments[8]))
      return nullptr;
    const bool adds = matchPattern(arguments[9], m_NonZero());
    return ScatterOp::create(builder, adds ? arguments[8].getType() : Type(), adds, arguments[8],
                             arguments[0], indices(), /*run=*/nullptr, /*box=*/nullptr,
                             /*boxes=*/nullptr);
  }
  if (name == "reshape") {
    const TileType type = areTiles(arguments[1]) ? decodeType(marker, 0) : nullptr;
    return type ? createReshape(builder, arguments[1], type) : nullptr;
  }
  if (name == "mma") {
    if (!areTiles(arguments.drop_back()))
      return nullptr;
    const bool isRelaxed = matchPattern(arguments[3], m_NonZero());
    const bool isWide = getTileType(arguments[0]).getElement() == Element::f32;
    Value a = arguments[0], b = arguments[1];
    const ArrayRef<int64_t> left = getTileType(a).getExtents(), right = getTileType(b).getExtents();
    if (right.size() >= 2 && left.back() == right.end()[-2]) {
      a = fillLastStep(builder, a, left.size() - 1);
      b = fillLastStep(builder, b, right.size() - 2);
    }
    return MmaOp::create(builder, a, b, arguments[2],
                         /*tf32=*/isRelaxed && isWide, /*narrow_sum=*/isRelaxed && !isWide);
  }
  if (name != "item" && name != "permute") {
    (void)refuse(marker, "'__kc_tile_" + name + "' is internal to kernelc");
    return nullptr;
  }
  if (!areTiles(arguments[0]))
    return nullptr;
  const TileType source = getTileType(arguments[0]);
  if (name == "item")
    return ItemOp::create(builder, source.getScalarType(), arguments[0]);
  SmallVector<int32_t> order;
  SmallVector<int64_t> shape;
  for (const unsigned axis : llvm::seq(source.getRank())) {
    order.push_back(static_cast<int32_t>(getConstant(arguments[1]) >> 2 * axis & 3));
    shape.push_back(source.getExtents()[order.back() % source.getRank()]);
  }
  const TileType type = getCheckedType(marker, shape, static_cast<uint64_t>(source.getElement()));
  return type ? PermuteOp::create(builder, type, arguments[0], order) : nullptr;
}

LogicalResult MarkerRaiser::raise(MarkerOp marker) {
  if (marker.getCallee() == "begin")
    return raiseBody(marker);
  ImplicitLocOpBuilder builder(marker.getLoc(), marker);
  Operation *op = createOp(builder, marker);
  if (!op || failed(op->getName().verifyInvariants(op)))
    return failure();
  if (isa<ItemOp>(op))
    marker.getResult().replaceAllUsesWith(toBits(builder, op->getResult(0)));
  else if (isa<GroupOp>(op))
    marker.getResult().replaceAllUsesWith(op->getResult(getConstant(marker.getOperand(2)) & 3));
  else if (op->getNumResults() > 0)
    replaceHandle(marker.getResult(), op->getResult(0));
  else if (!marker->use_empty())
    return refuse(marker, "a scatter gives no tile");
  marker.erase();
  return success();
}

static Operation *createBodyOp(ImplicitLocOpBuilder &builder, MarkerOp begin,
                               ArrayRef<MarkerOp> elements, ArrayRef<MarkerOp> results) {
  const auto kind = static_cast<TileBody>(getConstant(begin.getOperand(0)));
  const auto axis = static_cast<uint32_t>(getConstant(begin.getOperand(2)));
  const TileType domain = decodeType(begin, 1);
  if (!domain)
    return nullptr;
  SmallVector<int64_t> shape(domain.getExtents());
  if (kind == TileBody::reduce && axis < shape.size())
    shape[axis] = 1;
  SmallVector<Type> types;
  for (MarkerOp result : results)
    if (!types.emplace_back(getCheckedType(begin, shape, getConstant(result.getOperand(0)))))
      return nullptr;

  const auto tiles =
      llvm::map_to_vector(elements.take_front(elements.size() / (kind == TileBody::map ? 1 : 2)),
                          [](MarkerOp element) { return element.getOperand(0); });
  if (kind == TileBody::map)
    return MapOp::create(builder, types, tiles, builder.getDenseI64ArrayAttr(shape));
  if (kind == TileBody::reduce)
    return ReduceOp::create(builder, types, tiles, axis);
  return ScanOp::create(builder, types, tiles, axis);
}

/// Whether `op` computes the same for every element, and so may stay before the body.
static bool isInvariant(Operation *op, Region &body) {
  // A check stays too, and so remains ahead of the division that it guards.
  return (readsFixedParam(op) || isa<simt::CheckOp>(op) || isMemoryEffectFree(op)) &&
         !op->walk([&](Operation *inner) {
              const bool varies = llvm::any_of(inner->getOperands(), [&](Value operand) {
                return body.isAncestor(operand.getParentRegion());
              });
              return varies ? WalkResult::interrupt() : WalkResult::advance();
            }).wasInterrupted();
}

LogicalResult MarkerRaiser::raiseBody(MarkerOp begin) {
  SmallVector<MarkerOp> elements;
  SmallVector<MarkerOp> results;
  SmallVector<Operation *> code;
  Operation *end = begin->getNextNode();
  for (; end && !isMarker(end, "end"); end = end->getNextNode()) {
    if (isMarker(end, "element"))
      elements.push_back(cast<MarkerOp>(end));
    else if (isMarker(end, "result"))
      results.push_back(cast<MarkerOp>(end));
    else if (end->walk([](MarkerOp) { return WalkResult::interrupt(); }).wasInterrupted())
      return refuse(end, "a function that is applied to elements cannot itself use tiles");
    else
      code.push_back(end);
  }
  if (!end)
    return refuse(begin, "a function that is applied to elements must return");
  for (MarkerOp element : elements)
    if (failed(expectTiles(element, element.getArguments())))
      return failure();

  ImplicitLocOpBuilder builder(begin.getLoc(), end);
  Operation *op = createBodyOp(builder, begin, elements, results);
  if (!op)
    return failure();
  Block *body = builder.createBlock(&op->getRegion(0));
  for (MarkerOp element : elements) {
    const Value argument =
        body->addArgument(getTileType(element.getOperand(0)).getScalarType(), begin.getLoc());
    element.getResult().replaceAllUsesWith(toBits(builder, argument));
  }
  for (Operation *inner : code)
    if (!isInvariant(inner, op->getRegion(0)))
      inner->moveBefore(body, body->end());
  SmallVector<Value> yielded;
  for (auto [marker, tile] : llvm::zip(results, op->getResults())) {
    yielded.push_back(fromBits(builder, marker.getOperand(1), getTileType(tile).getScalarType()));
    replaceHandle(marker.getResult(), tile);
  }
  YieldOp::create(builder, yielded);
  for (MarkerOp marker : llvm::concat<MarkerOp>(elements, results))
    marker.erase();
  begin.erase();
  end->erase();

  for (Operation &inner : *body)
    if (llvm::any_of(inner.getUsers(), [&](Operation *user) { return !op->isAncestor(user); }))
      return refuse(op, "a function that is applied to elements cannot modify what it captures");
  return op->getName().verifyInvariants(op);
}

/// With these rules, no two threads can race.
static LogicalResult verifyAccess(simt::AccessOpInterface access) {
  const simt::BufferType type = access.getBuffer().getType();
  const std::string name =
      "'" + access.getBuffer().getDefiningOp<simt::BufferOpInterface>().getSourceName().str() + "'";
  Operation *body = getEnclosingBody(access);
  if (type.isReadOnly() || type.getMemory() == simt::Memory::aliased ||
      (type.getMemory() == simt::Memory::local && (!body || isa<simt::LoadOp>(access))))
    return success();
  if (type.getMemory() == simt::Memory::local) {
    if (llvm::all_of(access.getBuffer().getUsers(),
                     [&](Operation *user) { return body->isAncestor(user); }))
      return success();
    return refuse(access, "a function that is applied to elements cannot modify " + name +
                              ", which it captures");
  }
  const bool isAllowed =
      type.getMemory() == simt::Memory::atomic
          ? !isa<simt::LoadOp, simt::StoreOp>(access)
          : type.getMemory() == simt::Memory::scatter && isa<simt::AtomicStoreOp>(access);
  if (!isAllowed)
    return refuse(access, "a tile kernel cannot access single elements of " + name +
                              "; make it a kc::TileOut");
  if (!isa_and_nonnull<MapOp>(body))
    return refuse(access, "a tile kernel writes " + name +
                              " a tile at a time, with kc::scatter, kc::atomic_add or kc::map");
  if (const auto scope = access->getAttrOfType<simt::ScopeAttr>("scope");
      scope && scope.getValue() == simt::Scope::block)
    return emitUserError(access.getLoc(), Tag::Race)
           << "two runs can race on " << name
           << ", as an atomic of block scope is atomic only within one; "
              "leave out the scope";
  return success();
}

LogicalResult MarkerRaiser::run() {
  kernel.walk([](Operation *op) {
    if (simt::isDebugOp(op))
      op->erase();
  });
  // A body's own markers go with its "begin".
  SmallVector<MarkerOp> markers;
  kernel.walk<WalkOrder::PreOrder>([&](MarkerOp marker) {
    if (!llvm::is_contained({"element", "result", "end"}, marker.getCallee()))
      markers.push_back(marker);
  });
  for (const MarkerOp marker : markers)
    if (failed(raise(marker)))
      return failure();
  if (failed(finishJoins()))
    return failure();

  const WalkResult result = kernel.walk([](Operation *op) -> WalkResult {
    if (auto access = dyn_cast<simt::AccessOpInterface>(op);
        access && llvm::none_of(op->getOperandTypes(), llvm::IsaPred<TileType>))
      return verifyAccess(access);
    const bool mayHoldTiles =
        (isa<TileDialect, scf::SCFDialect>(op->getDialect()) && !isa<MarkerOp>(op)) ||
        isa<arith::SelectOp>(op);
    if (isa<MarkerOp>(op) ||
        (!mayHoldTiles && llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TileType>)))
      return refuse(op, "this puts a tile in memory, but tiles live in registers");
    return WalkResult::advance();
  });
  if (result.wasInterrupted() || failed(verify(kernel)))
    return failure();
  simt::cleanUp(kernel, simt::populateLoopPatterns);
  return verifyAliases(kernel);
}

namespace {

struct RaiseMarkersPass : impl::RaiseMarkersPassBase<RaiseMarkersPass> {
  void runOnOperation() override {
    for (const simt::KernelOp kernel : getTileKernels(getOperation()))
      if (failed(MarkerRaiser(kernel).run()))
        signalPassFailure();
  }
};

} // namespace
} // namespace kernelc::tile
