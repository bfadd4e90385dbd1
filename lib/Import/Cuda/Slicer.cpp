#include "Slicer.h"

#include "FreeValues.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/NVPTXAddrSpace.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace kernelc::cuda {

static constexpr unsigned maxDepth = 48, maxUnknowns = 256;

Function *createEntry(Module &device) {
  Function *entry = Function::Create(FunctionType::get(Type::getVoidTy(device.getContext()), false),
                                     Function::ExternalLinkage, "kc.entry", device);
  BasicBlock::Create(device.getContext(), "", entry);
  return entry;
}

Slicer::Slicer(Module &device, const LaunchSite &site, Analyses &analyses,
               SmallVector<Choice> &choices, Detail detail)
    : site(site), analyses(analyses), choices(choices), detail(detail), facts(analyses.dominators),
      builder(device.getContext()) {
  launch.entry = createEntry(device);
  builder.SetInsertPoint(&launch.entry->front());
}

static bool isArithmetic(Value *value) {
  auto *instruction = dyn_cast<Instruction>(value);
  if (!instruction ||
      !isa<BinaryOperator, ICmpInst, SelectInst, ZExtInst, SExtInst, TruncInst, MinMaxIntrinsic>(
          instruction))
    return false;
  // The halves of a `dim3` from elsewhere are two unknowns, and not parts of one.
  Value *pair = nullptr;
  if ((match(value, m_Trunc(m_LShr(m_Value(pair), m_SpecificInt(32)))) ||
       match(value, m_Trunc(m_Value(pair)))) &&
      isa<Argument, LoadInst, ExtractValueInst>(pair) && any_of(pair->users(), [](User *user) {
        return match(user, m_LShr(m_Value(), m_SpecificInt(32)));
      }))
    return false;
  return instruction->getOperand(isa<SelectInst>(value))->getType()->isIntegerTy();
}

static std::string describeUnknown(Value *value) {
  Value *named =
      isa<LoadInst>(value) ? getUnderlyingObject(getLoadStorePointerOperand(value)) : value;
  const StringRef name = named->getName().split('.').first;
  auto *instruction = dyn_cast<Instruction>(value);
  const bool isUsers = isa<Argument, AllocaInst, GlobalVariable>(named) ||
                       (isa<CallInst>(named) && named != value && !name.starts_with("call")) ||
                       (isa<PHINode>(named) && named->getName().contains('.') &&
                        !is_contained({"cond", "retval", "ref", ""}, name.rtrim("0123456789")));
  const bool isField =
      isa<LoadInst>(value) && (named != getLoadStorePointerOperand(value) || isa<Argument>(named));
  if (isUsers && !name.empty() && name != "this")
    return (isField ? "a part of the host's " : "the host's ") +
           (isa<GlobalVariable>(named)
                ? StringRef(import::describeVariable(*named, "value")).trim('\'').str()
                : name.str());
  if (instruction && instruction->getDebugLoc() && instruction->getDebugLoc().getLine() != 0)
    return "the host's value on line " + std::to_string(instruction->getDebugLoc().getLine());
  return "a value of the host's";
}

/// Where the analysis has lost `value`.
static std::string describeLoss(Value *value) {
  std::string name = describeUnknown(value);
  auto *instruction = dyn_cast<Instruction>(value);
  const DILocation *place = instruction ? instruction->getDebugLoc().get() : nullptr;
  if (auto *param = dyn_cast<Argument>(value); param && param->getParent()->getSubprogram())
    return name + ", a parameter of '" + param->getParent()->getSubprogram()->getName().str() + "'";
  if (!place || place->getLine() == 0)
    return name;
  return "the value at " + place->getFilename().str() + ":" + std::to_string(place->getLine());
}

Value *Slicer::createUnknown(const std::string &name, Type *type, Value *origin) {
  std::vector<Field> &fields = launch.unknowns.fields;
  const unsigned bytes = PowerOf2Ceil(divideCeil(type->getIntegerBitWidth(), 8));
  fields.push_back({name, 16 * fields.size(), bytes, Field::Kind::Signed});
  // The parameters of a function that its callers keep from launching are not free either.
  if (site.isSuperseded || !isFree(origin))
    fields.back().lost = describeLoss(origin);
  return builder.CreateTrunc(
      builder.CreateLoad(builder.getIntNTy(8 * bytes),
                         builder.CreatePtrAdd(getUnknowns(*launch.entry->getParent()),
                                              builder.getInt64(fields.back().offset))),
      type);
}

/// A pitch is a multiple of 16 that holds a row.
Value *Slicer::copyPitch(Value *value, unsigned depth) {
  auto *call = dyn_cast<CallInst>(value);
  if (!call || !call->getCalledOperand()->getName().starts_with(pitchName))
    return nullptr;
  Value *units = createUnknown("the pitch / 16", builder.getInt32Ty(), value);
  Value *pitch = builder.CreateNSWMul(builder.CreateSExt(units, value->getType()),
                                      ConstantInt::get(value->getType(), 16));
  Value *row = copy(call->getArgOperand(0), depth + 1);
  launch.conditions.append({builder.CreateICmpULT(units, builder.getInt32(1 << 27)),
                            builder.CreateIsNotNeg(row), builder.CreateICmpSLE(row, pitch)});
  return pitch;
}

/// A loop's counter lies in the range that LLVM finds, and never turns back past its start.
void Slicer::boundCounter(PHINode &counter, Value *own, unsigned depth) {
  if (counter.getType()->getIntegerBitWidth() < 32)
    return;
  auto constant = [&](const APInt &number) { return ConstantInt::get(own->getType(), number); };
  const ConstantRange range =
      analyses.evolution.getSignedRange(analyses.evolution.getSCEV(&counter));
  if (!range.isFullSet() && !range.isEmptySet())
    launch.conditions.append({builder.CreateICmpSGE(own, constant(range.getSignedMin())),
                              builder.CreateICmpSLE(own, constant(range.getSignedMax()))});
  BinaryOperator *step = nullptr;
  Value *start = nullptr, *amount = nullptr;
  if (!matchSimpleRecurrence(&counter, step, start, amount) || step->getOperand(0) != &counter ||
      !match(amount, m_StrictlyPositive()))
    return;
  if (step->getOpcode() == Instruction::Add) {
    if (!step->hasNoSignedWrap() && !range.isAllNonNegative())
      return;
    Value *first = copy(start, depth + 1);
    launch.conditions.push_back(builder.CreateICmpSGE(own, first));
    if (isa<Constant>(first) && !match(amount, m_One()))
      launch.conditions.push_back(
          builder.CreateIsNull(builder.CreateSRem(builder.CreateNSWSub(own, first), amount)));
    return;
  }
  // Any other factor may be that of a hash, which is meant to wrap.
  const bool grows =
      step->getOpcode() == Instruction::Shl || match(step, m_Mul(m_Value(), m_Power2()));
  if (!grows && !step->isShift() &&
      !is_contained({Instruction::UDiv, Instruction::SDiv}, step->getOpcode()))
    return;
  Value *first = copy(start, depth + 1);
  launch.conditions.push_back(
      builder.CreateOr(builder.CreateIsNeg(first), grows ? builder.CreateICmpSGE(own, first)
                                                         : builder.CreateICmpULE(own, first)));
}

Value *Slicer::copyPowerOfTwo(Value *value, unsigned depth) {
  auto *type = cast<IntegerType>(value->getType());
  Value *below = matchRoundingUp(value);
  if (type->getBitWidth() < 32 || (!below && isArithmetic(value)) || !facts.showPowerOfTwo(value))
    return nullptr;
  // The first case is 0, and the sign bit is none.
  const unsigned exponents = type->getBitWidth() - 1;
  const std::optional<unsigned> taken = choose(value, detail.listsPowers ? exponents + 1 : 2);
  Value *zero = ConstantInt::get(type, 0), *power = zero;
  if (taken != 0) {
    Value *exponent = ConstantInt::get(type, taken.value_or(1) - 1);
    if (!taken || !detail.listsPowers) {
      Value *free = createUnknown("log2 of " + describeUnknown(value), builder.getInt8Ty(), value);
      launch.conditions.push_back(builder.CreateICmpULT(free, builder.getInt8(exponents)));
      exponent = builder.CreateZExt(builder.CreateURem(free, builder.getInt8(exponents)), type);
    }
    power = builder.CreateShl(ConstantInt::get(type, 1), exponent);
  }
  if (!taken)
    power = builder.CreateSelect(createUnknown("whether " + describeUnknown(value) + " is nonzero",
                                               builder.getInt1Ty(), value),
                                 power, zero);
  Value *isZero = builder.CreateIsNull(power);
  if (isKnownToBeAPowerOfTwo(value, site.call->getDataLayout()))
    launch.conditions.push_back(builder.CreateNot(isZero));
  if (below) {
    Value *number = copy(below, depth + 1);
    launch.conditions.push_back(builder.CreateSelect(
        isZero, builder.CreateIsNeg(number),
        builder.CreateAnd(builder.CreateICmpSLT(number, power),
                          builder.CreateICmpSGE(number, builder.CreateLShr(power, 1)))));
  }
  powers.insert(power);
  return power;
}

Value *Slicer::copyArithmetic(Instruction *original, unsigned depth) {
  SmallVector<Value *> operands;
  for (Value *operand : original->operand_values())
    if (!isa<Function>(operand))
      operands.push_back(copy(operand, depth + 1));
  if (auto *extreme = dyn_cast<MinMaxIntrinsic>(original))
    return builder.CreateSelect(
        builder.CreateICmp(extreme->getPredicate(), operands[0], operands[1]), operands[0],
        operands[1]);
  if (auto *compare = dyn_cast<ICmpInst>(original))
    return builder.CreateICmp(compare->getPredicate(), operands[0], operands[1]);
  if (auto *cast = dyn_cast<CastInst>(original))
    return builder.CreateCast(cast->getOpcode(), operands[0], cast->getType());
  auto *binary = dyn_cast<BinaryOperator>(original);
  if (!binary)
    return builder.CreateSelect(operands[0], operands[1], operands[2]);
  // The solver would not see that the test for a power of two cannot fail.
  if (Value *tested = matchPowerTest(binary); tested && powers.contains(copies.lookup(tested)))
    return Constant::getNullValue(binary->getType());
  // What is divided is a size, and so has its top bit clear.
  if (is_contained({Instruction::UDiv, Instruction::URem}, binary->getOpcode()))
    for (Value *operand : operands)
      if (!isa<Constant>(operand))
        launch.conditions.push_back(builder.CreateIsNotNeg(operand));
  Value *result = builder.CreateBinOp(binary->getOpcode(), operands[0], operands[1]);
  if (auto *made = dyn_cast<Instruction>(result))
    made->copyIRFlags(binary);
  return result;
}

/// `a < b ? a : b` is a branch. It needs no cases if both values exist before that, so that what a
/// copy of either takes for granted holds whichever way it goes.
Value *Slicer::copyDiamond(PHINode &phi, unsigned depth) {
  const DominatorTree &dominators = analyses.dominators;
  const DomTreeNode *node = dominators.getNode(phi.getParent());
  BasicBlock *fork = node && node->getIDom() ? node->getIDom()->getBlock() : nullptr;
  auto *branch = fork ? dyn_cast<BranchInst>(fork->getTerminator()) : nullptr;
  if (!branch || branch->isUnconditional() || phi.getNumIncomingValues() != 2)
    return nullptr;
  std::array<Value *, 2> arms{};
  for (const unsigned side : {0, 1})
    for (const Use &incoming : phi.incoming_values())
      if (dominators.dominates(BasicBlockEdge(fork, branch->getSuccessor(side)), incoming) &&
          dominators.dominates(incoming.get(), branch))
        arms[side] = incoming;
  if (!arms[0] || !arms[1] || analyses.loops.isLoopHeader(phi.getParent()))
    return nullptr;
  Value *condition = copy(branch->getCondition(), depth + 1);
  Value *then = copy(arms[0], depth + 1);
  return builder.CreateSelect(condition, then, copy(arms[1], depth + 1));
}

Value *Slicer::copy(Value *value, unsigned depth) {
  if (isa<ConstantInt>(value))
    return value;
  if (Value *known = copies.lookup(value))
    return known;
  const bool mayFollow = depth < maxDepth && launch.unknowns.fields.size() < maxUnknowns;
  Value *result = mayFollow ? copyChoice(value, depth) : nullptr;
  const bool isChosen = result != nullptr;
  // In the case that `c / h` is 64, that still says something of `c` and `h`.
  if (isChosen && isArithmetic(value))
    launch.conditions.push_back(
        builder.CreateICmpEQ(copyArithmetic(cast<Instruction>(value), depth), result));
  if (!result && mayFollow)
    result = copyPowerOfTwo(value, depth);
  if (!result && mayFollow)
    result = copyPitch(value, depth);
  if (!result && mayFollow)
    result = copyMultiplier(value, depth);
  if (!result && mayFollow && isa<PHINode>(value))
    result = copyDiamond(*cast<PHINode>(value), depth);
  if (!result && mayFollow && isArithmetic(value))
    result = copyArithmetic(cast<Instruction>(value), depth);
  if (!result || isa<UndefValue>(result)) {
    result = createUnknown(describeUnknown(value), value->getType(), value);
    unknowns[result] = launch.unknowns.fields.size() - 1;
  }
  copies[value] = result;
  if (auto *counter = dyn_cast<PHINode>(value); counter && !isChosen && mayFollow)
    boundCounter(*counter, result, depth);
  return result;
}

bool Slicer::bearsOnLaunch(Value *value, unsigned depth) {
  return copies.contains(value) ||
         (depth > 0 && isArithmetic(value) &&
          any_of(cast<Instruction>(value)->operand_values(),
                 [&](Value *operand) { return bearsOnLaunch(operand, depth - 1); }));
}

/// That a loop has run out says nothing of use, and would burden every question.
bool Slicer::endsOtherLoop(Value *tested) {
  auto *test = dyn_cast<ICmpInst>(tested);
  return test && any_of(test->operand_values(), [&](Value *operand) {
           Value *inner = nullptr;
           if (match(operand, m_Shl(m_One(), m_Value(inner))) && shifts.contains(inner))
             return true;
           auto *counter =
               dyn_cast<PHINode>(match(operand, m_ZExtOrSExt(m_Value(inner))) ? inner : operand);
           return counter && !copies.contains(counter) &&
                  analyses.loops.isLoopHeader(counter->getParent()) &&
                  !analyses.loops.getLoopFor(counter->getParent())->contains(site.call);
         });
}

/// One test can make another matter, as `width == height` does for those of the height.
void Slicer::addConditions() {
  constexpr unsigned maxSearchDepth = 6, maxRounds = 2;
  DenseSet<size_t> added;
  for (unsigned round = 0; round < maxRounds; ++round) {
    // Copying may add facts.
    for (size_t number = 0; number < facts.getAll().size(); ++number) {
      const Fact fact = facts.getAll()[number];
      if (endsOtherLoop(fact.tested) || !bearsOnLaunch(fact.tested, maxSearchDepth) ||
          !added.insert(number).second)
        continue;
      Value *tested = copy(fact.tested);
      launch.conditions.push_back(
          fact.isEqual && fact.constant == builder.getTrue()
              ? tested
              : builder.CreateICmp(fact.isEqual ? CmpInst::ICMP_EQ : CmpInst::ICMP_NE, tested,
                                   fact.constant));
    }
  }
  for (const auto &[value, options] : to_vector(facts.getAllOptions()))
    if (options.size() <= maxCases && bearsOnLaunch(value, maxSearchDepth))
      launch.conditions.push_back(
          builder.CreateOr(map_to_vector(options, [&, own = copy(value)](Value *option) {
            return builder.CreateICmpEQ(own, option);
          })));
}

static bool hasDynamicSharedMemory(const Module &device) {
  return any_of(device.globals(), [](const GlobalVariable &global) {
    return global.getAddressSpace() == NVPTXAS::ADDRESS_SPACE_SHARED && global.isDeclaration();
  });
}

/// A witness lists the unknowns by their names, so those must differ.
static void numberNamesakes(std::vector<Field> &unknowns) {
  StringMap<SmallVector<Field *>> byName;
  for (Field &unknown : unknowns)
    byName[unknown.name].push_back(&unknown);
  for (const auto &namesakes : make_second_range(byName))
    for (const auto [number, unknown] : enumerate(namesakes))
      if (namesakes.size() > 1)
        unknown->name += " #" + std::to_string(number + 1);
}

bool Slicer::run() {
  facts.addBlock(site.call->getParent());
  const CallBase *named = site.configuration ? site.configuration : site.call;
  if (const DILocation *loc = named->getDebugLoc())
    launch.place = {loc->getFilename().str(), loc->getLine(), loc->getColumn(), ""};
  if (site.configuration)
    for (auto [extent, given] : zip(launch.extents, site.configuration->args()))
      extent = copy(given);

  unsigned operand = FirstFieldOperand;
  for (const Variable &param : site.kernel->params) {
    for (const Field &field : param.fields) {
      Value *given = site.call->getArgOperand(operand++);
      Value *&argument = launch.arguments.emplace_back(nullptr);
      if (field.kind == Field::Kind::Pointer &&
          (site.isSuperseded || !isFree(getUnderlyingObject(given))))
        launch.lostArrays.push_back(field.name);
      if (field.kind == Field::Kind::Pointer)
        argument = dyn_cast<ConstantPointerNull>(given);
      else if (detail.hasArguments)
        argument = copy(given);
      // The user knows an unknown best by the name of its parameter.
      if (auto unknown = unknowns.find(argument); unknown != unknowns.end()) {
        launch.unknowns.fields[unknown->second].name = field.name;
        launch.unknowns.fields[unknown->second].kind = field.kind;
        unknowns.erase(unknown);
      }
    }
  }
  findAliases();

  detail.maxChoices = 0;
  addConditions();
  if (site.configuration) {
    launch.mayBeCooperative =
        site.configuration->getArgOperand(CooperativeOperand) != builder.getInt32(0);
    if (hasDynamicSharedMemory(*launch.entry->getParent()))
      launch.sharedBytes = copy(site.configuration->getArgOperand(SharedBytesOperand));
  }
  numberNamesakes(launch.unknowns.fields);
  erase(launch.conditions, builder.getTrue());
  // After `case 16:` the size is a constant, which the prover makes much more of.
  for (Value *condition : launch.conditions) {
    Value *tested = nullptr;
    ConstantInt *constant = nullptr;
    if (!match(condition,
               m_SpecificICmp(CmpInst::ICMP_EQ, m_Value(tested), m_ConstantInt(constant))))
      continue;
    std::replace<Value **, Value *>(launch.extents.begin(), launch.extents.end(), tested, constant);
    replace(launch.arguments, tested, cast<Value>(constant));
  }

  uint64_t threads = 1;
  for (const auto [number, extent] : enumerate(launch.extents)) {
    auto *constant = dyn_cast_or_null<ConstantInt>(extent);
    if (constant && !constant->getValue().isStrictlyPositive())
      return false;
    threads = SaturatingMultiply(threads, constant && number < 3 ? constant->getZExtValue() : 1);
  }
  return threads <= kc::abi::max_block_threads &&
         !is_contained(launch.conditions, builder.getFalse());
}

} // namespace kernelc::cuda
