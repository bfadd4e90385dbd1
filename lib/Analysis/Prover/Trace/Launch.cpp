#include "Trace/Launch.h"

#include "kc/abi.h"
#include "kernelc/Analysis/Resources.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

/// Every device has these limits, and the launch checks them.
static constexpr std::array<int64_t, 3> maxGrid{(int64_t{1} << 31) - 1, 65535, 65535};
static constexpr std::array<int64_t, 3> maxBlock{1024, 1024, 64};

std::string getName(Value buffer) {
  return buffer.getDefiningOp<simt::BufferOpInterface>().getSourceName().str();
}

/// The extents of the block and then of the grid, with 0 for those that the launch chooses.
static std::array<int32_t, 6> getFixedExtents(simt::KernelOp kernel) {
  std::array<int32_t, 6> fixed{};
  for (unsigned axis = kernel.getDomain(); axis < 3; ++axis)
    fixed[axis] = fixed[3 + axis] = 1;
  if (auto given = kernel.getCudaExtentsAttr())
    llvm::copy(given.asArrayRef().take_front(fixed.size()), fixed.begin());
  if (const std::optional<ArrayRef<int32_t>> block = kernel.getBlock())
    llvm::copy(*block, fixed.begin());
  return fixed;
}

Launch::Launch(Terms &terms, simt::KernelOp kernel, const Policy &policy)
    : policy(policy), terms(terms) {
  const std::array<int32_t, 6> fixed = getFixedExtents(kernel);
  const int64_t declared = kernel.getMaxThreads().value_or(0);
  const int64_t maxThreads = declared > 0 ? std::min<int64_t>(declared, kc::abi::max_block_threads)
                                          : kc::abi::max_block_threads;
  const bool wholeWarps =
      KernelResources(kernel).hasWarpCollectives && maxThreads >= kc::abi::warp_size;
  rowsAreWarps =
      (fixed[1] == 1 && fixed[2] == 1) || (fixed[0] > 0 && fixed[0] % kc::abi::warp_size == 0);

  for (const unsigned axis : llvm::seq(3U)) {
    auto name = [&](StringRef prefix) { return prefix.str() + "xyz"[axis]; };
    auto input = [&](Role role, const std::string &name, int64_t given, int64_t most) {
      return given > 0 ? terms.number(given)
                       : terms.variable(
                             {role, name, Interval::of(1, most), Level::Launch, nullptr, axis});
    };
    gridSize[axis] =
        input(Role::GridSize, name(policy.words.gridSize), fixed[3 + axis], maxGrid[axis]);
    blockSize[axis] = input(Role::BlockSize, name(policy.words.blockSize), fixed[axis],
                            std::min(maxBlock[axis], maxThreads));
    block[axis] = terms.variable({Role::BlockId,
                                  name(policy.words.blockId),
                                  {Number(0), gridSize[axis]->range.high - 1},
                                  Level::Block,
                                  nullptr,
                                  axis});
    thread[axis] = terms.variable({Role::ThreadId,
                                   name(policy.words.threadId),
                                   {Number(0), blockSize[axis]->range.high - 1},
                                   axis > 0 && rowsAreWarps ? Level::Warp : Level::Thread,
                                   nullptr,
                                   axis});
    limits.append({terms.lt(block[axis], gridSize[axis]), terms.lt(thread[axis], blockSize[axis])});
  }
  sharedBytes = terms.variable(
      {Role::SharedBytes, "shared_bytes", Interval::of(0, kc::abi::max_shared_bytes)});
  kernel.walk([&](simt::CollectiveOpInterface collective) {
    if (const int lanes = simt::getLanes(collective);
        lanes < (groupLanes > 0 ? groupLanes : kc::abi::warp_size))
      groupLanes = lanes;
  });
  if (rowsAreWarps)
    terms.setLaneVariable(thread[0], groupLanes);
  rank = terms.add(
      thread[0], terms.mul(blockSize[0], terms.add(thread[1], terms.mul(blockSize[1], thread[2]))));
  const Term warpSize = terms.number(kc::abi::warp_size);
  warp = terms.div(rank, warpSize);
  const Term threads = terms.mul(blockSize[0], terms.mul(blockSize[1], blockSize[2]));
  kernel.walk([&](simt::BarrierOp barrier) {
    if (auto size = barrier.getThreadsAttr())
      tile = terms.div(rank, terms.number(size.getInt()));
    if (barrier.getScope() == simt::CollectiveScope::cluster)
      cluster = terms.div(block[0],
                          terms.number(kernel.getClusterAttr() ? kernel.getClusterAttr()[0] : 1));
  });
  auto findMask = [](simt::CollectiveOpInterface collective) {
    return collective.getMask() ? WalkResult::interrupt() : WalkResult::advance();
  };
  if (groupLanes > 0 || kernel.walk(findMask).wasInterrupted()) {
    lane = terms.mod(rank, warpSize);
    partner = terms.variable(
        {Role::Auxiliary, "partner", Interval::of(0, kc::abi::warp_size - 1), Level::Thread});
  }
  if (threads->isConstant())
    return;
  hasWholeWarps = wholeWarps;
  limits.push_back(terms.le(threads, terms.number(maxThreads)));
  if (wholeWarps)
    limits.push_back(terms.isZero(terms.mod(threads, warpSize)));
}

Term Launch::getExtent(Value buffer, unsigned axis) {
  auto type = cast<simt::BufferType>(buffer.getType());
  if (!ShapedType::isDynamic(type.getExtents()[axis]))
    return terms.number(type.getExtents()[axis]);
  Term &extent = extents[{buffer, axis}];
  if (!extent) {
    const std::string accessor =
        type.getRank() == 1 ? ".size()" : ".extent(" + std::to_string(axis) + ")";
    extent = terms.variable({Role::Extent, getName(buffer) + accessor,
                             Interval::of(0, kc::abi::max_extent), Level::Launch,
                             buffer.getDefiningOp(), axis});
  }
  return extent;
}

static Symbol describeParam(simt::ParamOp param, int64_t offset) {
  Symbol symbol{Role::Param, getName(param), {}};
  symbol.position = offset;
  if (param.getAggregate() || offset != 0)
    symbol.name = "(" + symbol.name + " at byte " + std::to_string(offset) + ")";
  if (const ArrayAttr fields = param.getFieldsAttr()) {
    for (const auto field : fields.getAsRange<simt::FieldAttr>()) {
      // One of the launch's unknowns may hold a small struct.
      const bool isPart =
          getName(param).empty() && field.getOffset() < offset && offset < field.getOffset() + 8;
      if (field.getOffset() != offset && !isPart)
        continue;
      symbol.name = (isPart ? "a part of " : "") + field.getSourceName().str();
      symbol.lost = field.getLost() ? field.getLost().getValue() : "";
      break;
    }
  }
  return symbol;
}

Term Launch::getParam(simt::LoadOp load, int64_t offset, bool &isSigned) {
  auto param = load.getBuffer().getDefiningOp<simt::ParamOp>();
  const unsigned width = load.getType().getIntOrFloatBitWidth();
  auto [entry, isNew] = params.try_emplace({param.getParam(), offset, width});
  if (isNew) {
    Symbol symbol = describeParam(param, offset);
    symbol.range = Interval::ofType(width, isSigned);
    symbol.op = load;
    entry->second = {terms.variable(std::move(symbol)), isSigned};
  }
  isSigned = entry->second.second;
  return entry->second.first;
}

Term Launch::findParam(simt::LoadOp load) const {
  auto param = load.getBuffer().getDefiningOp<simt::ParamOp>();
  const std::optional<int64_t> offset = getConstantIntValue(load.getOffset());
  if (!param || !offset || !load.getType().isInteger())
    return nullptr;
  const auto found =
      params.find({param.getParam(), *offset, load.getType().getIntOrFloatBitWidth()});
  return found == params.end() ? nullptr : found->second.first;
}

bool Launch::hasOnlyWholeWarps() const {
  const Term threads = terms.mul(blockSize[0], terms.mul(blockSize[1], blockSize[2]));
  return hasWholeWarps || (threads->isConstant() && threads->constant % kc::abi::warp_size == 0);
}

const Symbol *Launch::getFunction(Value key, unsigned variant, function_ref<Symbol()> describe) {
  const Symbol *&function = functions[{key, variant}];
  if (!function)
    function = terms.declare(describe());
  return function;
}

SmallVector<Term> Launch::getIds(Level level) const {
  SmallVector<Term> ids;
  if (level >= Level::Block)
    llvm::append_range(ids, block);
  if (level == Level::Warp)
    ids.push_back(warp);
  if (level == Level::Group)
    ids.push_back(terms.div(rank, terms.number(groupLanes)));
  if (level == Level::Thread)
    llvm::append_range(ids, thread);
  llvm::erase_if(ids, [](Term id) { return id->isConstant(); });
  return ids;
}

Substitution Launch::findElected(Term guards, Term &exists) const {
  Substitution elected;
  SmallVector<Term> bounds;
  for (auto [id, size] : llvm::zip(thread, blockSize)) {
    Term place = terms.number(0);
    for (const Term guard : getConjuncts(guards))
      if (guard->kind == Kind::IsZero && terms.sub(id, guard->operands[0])->level <= Level::Block)
        place = terms.sub(id, guard->operands[0]);
    if (!id->isConstant())
      bounds.append({terms.le(terms.number(0), elected[id] = place), terms.lt(place, size)});
  }
  exists = terms.all(bounds);
  return elected;
}

/// Multiplied out, the square of `block * size + thread` would be lost on the lemmas for products.
/// If `sum` has `c * a * a`, for an `a` of each thread's own, gives `a` and the `start` for which
/// `c * (a + start)^2` holds all its products of `a` with what a block shares.
static std::pair<Term, Term> completeSquare(Terms &terms, Term sum, const Substitution &done) {
  for (const auto &[monomial, weight] : Polynomial(sum).parts) {
    const ArrayRef<Term> factors = getFactors(monomial);
    if (factors.size() != 2 || factors[0] != factors[1] || factors[0]->level <= Level::Block ||
        done.contains(factors[0]))
      continue;
    Polynomial start;
    for (const auto &[other, coefficient] :
         Polynomial(terms.factorOut(sum, factors[0]).first).parts)
      if (other->level <= Level::Block && coefficient % (2 * weight) == 0)
        start.add(other, coefficient / (2 * weight));
    if (!start.parts.empty())
      return {factors[0], terms.sum(std::move(start))};
  }
  return {};
}

Term Launch::nameSquaredPositions(Term formula) {
  if (!formula->has(HasProduct))
    return formula;
  Substitution ids;
  SmallVector<Term> parts;
  auto name = [&](Term id, Term start) {
    const Term whole = terms.add(start, id);
    Term &position = positions[whole];
    if (!position)
      position = terms.variable({Role::Auxiliary, "position", whole->range, Level::Thread});
    parts.push_back(terms.eq(id, ids[id] = terms.sub(position, start)));
  };
  // Division moves the products with the block's id away from the square of a thread's.
  forEachSubterm(formula, [&](Term term) {
    const Term id = term->kind == Kind::Product ? term->operands[0] : nullptr;
    if (!id || !id->is(Role::ThreadId) || id != term->operands[1] || ids.contains(id))
      return;
    const unsigned axis = id->symbol->position;
    const bool isInOtherBlock = id != thread[axis] && occursIn(getTwin(block[axis]), formula);
    name(id, terms.mul(isInOtherBlock ? getTwin(block[axis]) : block[axis], blockSize[axis]));
  });
  forEachSubterm(formula, [&](Term term) {
    while (term->kind == Kind::Sum && term->has(HasProduct)) {
      const auto [id, start] = completeSquare(terms, term, ids);
      if (!id)
        break;
      name(id, start);
    }
  });
  if (ids.empty())
    return formula;
  parts.push_back(terms.substitute(formula, ids));
  return terms.all(parts);
}

Term AnyThread::operator()(Term term) {
  return terms.rewrite(term, [&](Term inner) -> Term {
    if (inner->level == Level::Launch && !inner->has(HasCounter))
      return inner;
    if (!inner->isVariable())
      return nullptr;
    Term &own = variables[inner];
    return own ? own : own = terms.variable(*inner->symbol);
  });
}

Term Launch::getTwin(Term variable) {
  if (variable->isConstant())
    return variable;
  Term &twin = twins[variable];
  if (!twin) {
    Symbol copy = *variable->symbol;
    copy.name += "'";
    twin = terms.variable(std::move(copy));
  }
  return twin;
}

Term Launch::inOtherThread(Term term, function_ref<bool(Term)> isShared) {
  return terms.rewrite(term, [&](Term inner) -> Term {
    if (inner->level == Level::Launch && !inner->has(HasCounter))
      return inner;
    return inner->isVariable() && !isShared(inner) ? getTwin(inner) : nullptr;
  });
}

} // namespace kernelc::prover
