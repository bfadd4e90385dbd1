// Copies the arithmetic behind each launch from the host's module into the device's. So the proof
// sees that a grid is `(n + 255) / 256` for the very `n` that the kernel gets.

#include "Host.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace kernelc::cuda {
namespace {

/// Of one launch in the code, and of one kernel.
constexpr size_t maxCases = 16, maxLaunches = 48;
constexpr unsigned maxDepth = 48, maxUnknowns = 256;

struct Analyses {
  explicit Analyses(Function &function)
      : dominators(function), loops(dominators), assumptions(function),
        libraryImpl(function.getParent()->getTargetTriple()), library(libraryImpl),
        evolution(function, library, assumptions, dominators, loops) {}

  DominatorTree dominators;
  LoopInfo loops;
  AssumptionCache assumptions;
  TargetLibraryInfoImpl libraryImpl;
  TargetLibraryInfo library;
  ScalarEvolution evolution;
};

/// A launch falls into cases where branches meet, and where a value is read from a table.
struct Choice {
  const Value *key;
  unsigned count, taken;
};

/// Describes one case of one launch.
class Slicer {
public:
  /// Takes the `choices` made so far, and adds new ones until there are `choiceLimit`.
  Slicer(Module &device, const LaunchSite &site, Analyses &analyses, SmallVector<Choice> &choices,
         size_t choiceLimit);
  /// False if the host never gets here in this case, or if the launch would fail.
  bool run(bool withArguments);

  Launch launch;

private:
  Value *copy(Value *value, unsigned depth = 0);
  Value *copyChoice(Value *value, unsigned depth);
  Value *createUnknown(Value *value);
  std::optional<unsigned> choose(const Value *key, unsigned count);
  bool bearsOnLaunch(Value *value, unsigned depth);
  void addCondition(BasicBlock *from, function_ref<bool(BasicBlock *)> isTaken);
  void addConditions(BasicBlock *block);
  void findAliases();

  const LaunchSite &site;
  Analyses &analyses;
  SmallVector<Choice> &choices;
  size_t choiceLimit;
  IRBuilder<> builder;
  DenseMap<Value *, Value *> copies;
  /// The number of each unknown that is used as it is.
  DenseMap<Value *, size_t> unknowns;
  SmallVector<std::pair<BasicBlock *, BasicBlock *>> takenEdges;
};

} // namespace

static Function *createEntry(Module &device) {
  Function *entry = Function::Create(FunctionType::get(Type::getVoidTy(device.getContext()), false),
                                     Function::ExternalLinkage, "kc.entry", device);
  BasicBlock::Create(device.getContext(), "", entry);
  return entry;
}

Slicer::Slicer(Module &device, const LaunchSite &site, Analyses &analyses,
               SmallVector<Choice> &choices, size_t choiceLimit)
    : site(site), analyses(analyses), choices(choices), choiceLimit(choiceLimit),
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
  const bool isUsers = isa<Argument, AllocaInst, GlobalVariable>(named) || name == "padding" ||
                       (isa<PHINode>(named) && named->getName().contains('.') &&
                        !is_contained({"cond", "retval", "ref", ""}, name));
  if (isUsers && !name.empty())
    return "the host's " +
           (isa<GlobalVariable>(named)
                ? StringRef(import::describeVariable(*named, "value")).trim('\'').str()
                : name.str());
  if (instruction && instruction->getDebugLoc() && instruction->getDebugLoc().getLine() != 0)
    return "the host's value on line " + std::to_string(instruction->getDebugLoc().getLine());
  return "a value of the host's";
}

Value *Slicer::createUnknown(Value *value) {
  auto *type = cast<IntegerType>(value->getType());
  std::vector<Field> &fields = launch.unknowns.fields;
  const unsigned bytes = PowerOf2Ceil(divideCeil(type->getBitWidth(), 8));
  const size_t number = fields.size();
  fields.push_back({describeUnknown(value), 16 * number, bytes, Field::Kind::Signed});
  Value *unknown = builder.CreateTrunc(
      builder.CreateLoad(builder.getIntNTy(8 * bytes),
                         builder.CreatePtrAdd(getUnknowns(*launch.entry->getParent()),
                                              builder.getInt64(fields.back().offset))),
      type);
  const DataLayout &layout = site.call->getDataLayout();
  auto constant = [&](const APInt &number) { return ConstantInt::get(type, number); };
  if (isa<PHINode>(value) && type->getBitWidth() >= 32) {
    // A counter of the host's that doubles or halves. An exponent of -1 stands for 0.
    if (isKnownToBeAPowerOfTwo(value, layout, /*OrZero=*/true)) {
      fields.back().name = "log2 of " + fields.back().name;
      launch.conditions.push_back(
          builder.CreateICmpSLT(unknown, ConstantInt::get(type, type->getBitWidth() - 1)));
      Value *isZero = builder.CreateIsNeg(unknown), *zero = ConstantInt::get(type, 0);
      if (isKnownToBeAPowerOfTwo(value, layout))
        launch.conditions.push_back(builder.CreateNot(isZero));
      return builder.CreateSelect(isZero, zero,
                                  builder.CreateShl(ConstantInt::get(type, 1),
                                                    builder.CreateSelect(isZero, zero, unknown)));
    }
    const ConstantRange range =
        analyses.evolution.getSignedRange(analyses.evolution.getSCEV(value));
    if (!range.isFullSet() && !range.isEmptySet())
      launch.conditions.append({builder.CreateICmpSGE(unknown, constant(range.getSignedMin())),
                                builder.CreateICmpSLE(unknown, constant(range.getSignedMax()))});
  }
  unknowns[unknown] = number;
  return unknown;
}

std::optional<unsigned> Slicer::choose(const Value *key, unsigned count) {
  for (const Choice &choice : choices)
    if (choice.key == key && choice.count == count)
      return choice.taken;
  if (choices.size() >= choiceLimit || count == 0 || count > maxCases)
    return std::nullopt;
  choices.push_back({key, count, 0});
  return 0;
}

Value *Slicer::copyChoice(Value *value, unsigned depth) {
  if (auto *phi = dyn_cast<PHINode>(value)) {
    BasicBlock *block = phi->getParent();
    const SmallVector<BasicBlock *> sources(predecessors(block));
    if (any_of(sources,
               [&](BasicBlock *from) { return analyses.dominators.dominates(block, from); }))
      return nullptr;
    const std::optional<unsigned> taken = choose(block, sources.size());
    if (!taken)
      return nullptr;
    takenEdges.emplace_back(sources[*taken], block);
    return copy(phi->getIncomingValueForBlock(sources[*taken]), depth + 1);
  }
  auto *load = dyn_cast<LoadInst>(value);
  SmallVector<const Value *> objects;
  if (load)
    getUnderlyingObjects(load->getPointerOperand(), objects);
  auto *table = objects.size() == 1 ? dyn_cast<GlobalVariable>(objects[0]) : nullptr;
  if (!table || !table->isConstant() || !table->hasDefinitiveInitializer())
    return nullptr;
  const DataLayout &layout = load->getDataLayout();
  const uint64_t bytes = layout.getTypeStoreSize(load->getType());
  // In a table of structs, only every so many places can be meant, and the index picks the row.
  uint64_t stride = bytes, start = 0;
  const Value *key = load;
  SmallMapVector<Value *, APInt, 4> indices;
  APInt offset(64, 0);
  const Value *base = load->getPointerOperand();
  for (; isa<GEPOperator>(base) &&
         cast<GEPOperator>(base)->collectOffset(layout, 64, indices, offset);)
    base = cast<GEPOperator>(base)->getPointerOperand();
  if (base == table && indices.size() == 1 && indices.front().second.isStrictlyPositive() &&
      offset.ult(indices.front().second)) {
    stride = indices.front().second.getZExtValue();
    start = offset.getZExtValue();
    key = indices.front().first;
  }
  const std::optional<unsigned> taken =
      choose(key, layout.getTypeAllocSize(table->getValueType()) / stride);
  return taken ? dyn_cast_or_null<ConstantInt>(ConstantFoldLoadFromConst(
                     const_cast<Constant *>(table->getInitializer()), load->getType(),
                     APInt(64, start + *taken * stride), layout))
               : nullptr;
}

Value *Slicer::copy(Value *value, unsigned depth) {
  if (isa<ConstantInt>(value))
    return value;
  if (Value *known = copies.lookup(value))
    return known;
  const bool mayFollow = depth < maxDepth && launch.unknowns.fields.size() < maxUnknowns;
  Value *result = mayFollow ? copyChoice(value, depth) : nullptr;
  if (!result && mayFollow && isArithmetic(value)) {
    auto *original = cast<Instruction>(value);
    SmallVector<Value *> operands;
    for (Value *operand : original->operand_values())
      if (!isa<Function>(operand))
        operands.push_back(copy(operand, depth + 1));
    if (auto *extreme = dyn_cast<MinMaxIntrinsic>(original)) {
      result = builder.CreateSelect(
          builder.CreateICmp(extreme->getPredicate(), operands[0], operands[1]), operands[0],
          operands[1]);
    } else if (auto *binary = dyn_cast<BinaryOperator>(original)) {
      result = builder.CreateBinOp(binary->getOpcode(), operands[0], operands[1]);
      if (auto *made = dyn_cast<Instruction>(result))
        made->copyIRFlags(binary);
    } else if (auto *compare = dyn_cast<ICmpInst>(original)) {
      result = builder.CreateICmp(compare->getPredicate(), operands[0], operands[1]);
    } else if (auto *cast = dyn_cast<CastInst>(original)) {
      result = builder.CreateCast(cast->getOpcode(), operands[0], cast->getType());
    } else {
      result = builder.CreateSelect(operands[0], operands[1], operands[2]);
    }
  }
  if (!result || isa<UndefValue>(result))
    result = createUnknown(value);
  return copies[value] = result;
}

bool Slicer::bearsOnLaunch(Value *value, unsigned depth) {
  return copies.contains(value) ||
         (depth > 0 && isArithmetic(value) &&
          any_of(cast<Instruction>(value)->operand_values(),
                 [&](Value *operand) { return bearsOnLaunch(operand, depth - 1); }));
}

/// Adds what it takes to go from `from` to the successor that `isTaken` accepts.
void Slicer::addCondition(BasicBlock *from, function_ref<bool(BasicBlock *)> isTaken) {
  Instruction *end = from->getTerminator();
  constexpr unsigned maxSearchDepth = 6;
  if (!isa<BranchInst, SwitchInst>(end) || end->getNumSuccessors() < 2 ||
      count_if(successors(from), isTaken) != 1 ||
      !bearsOnLaunch(end->getOperand(0), maxSearchDepth))
    return;
  Value *tested = copy(end->getOperand(0));
  if (auto *choice = dyn_cast<SwitchInst>(end)) {
    for (const auto &option : choice->cases())
      launch.conditions.push_back(builder.CreateICmp(
          isTaken(option.getCaseSuccessor()) ? CmpInst::ICMP_EQ : CmpInst::ICMP_NE, tested,
          option.getCaseValue()));
  } else {
    launch.conditions.push_back(isTaken(end->getSuccessor(0)) ? tested : builder.CreateNot(tested));
  }
}

void Slicer::addConditions(BasicBlock *block) {
  const DomTreeNode *node = analyses.dominators.getNode(block);
  for (node = node ? node->getIDom() : nullptr; node; node = node->getIDom())
    addCondition(node->getBlock(), [&](BasicBlock *next) {
      return analyses.dominators.dominates(BasicBlockEdge(node->getBlock(), next), block);
    });
}

void Slicer::findAliases() {
  const DataLayout &layout = site.call->getDataLayout();
  DenseMap<Value *, std::pair<unsigned, int64_t>> firsts;
  unsigned operand = launch.extents.size();
  for (const auto [number, param] : enumerate(site.kernel->params)) {
    const unsigned own = std::exchange(operand, operand + param.fields.size());
    const Argument *argument = site.kernel->function->getArg(number);
    if (param.fields.size() != 1 || !argument->getType()->isPointerTy() || argument->hasByValAttr())
      continue;
    APInt offset(64, 0);
    Value *base =
        site.call->getArgOperand(own)->stripAndAccumulateConstantOffsets(layout, offset, true);
    if (isa<ConstantData>(base))
      continue;
    if (auto [first, isNew] = firsts.try_emplace(base, number, offset.getSExtValue()); !isNew)
      launch.aliases.push_back({first->second.first, static_cast<unsigned>(number),
                                offset.getSExtValue() - first->second.second});
  }
}

bool Slicer::run(bool withArguments) {
  const CallBase *named = site.configuration ? site.configuration : site.call;
  if (const DILocation *loc = named->getDebugLoc())
    launch.place = {loc->getFilename().str(), loc->getLine(), loc->getColumn(), ""};
  if (site.configuration)
    for (auto [extent, given] : zip(launch.extents, site.configuration->args()))
      extent = copy(given);

  unsigned operand = launch.extents.size();
  for (const Variable &param : site.kernel->params) {
    for (const Field &field : param.fields) {
      Value *given = site.call->getArgOperand(operand++);
      Value *&argument = launch.arguments.emplace_back(nullptr);
      if (field.kind == Field::Kind::Pointer)
        argument = dyn_cast<ConstantPointerNull>(given);
      else if (withArguments)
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

  choiceLimit = 0;
  for (auto [from, to] : SmallVector<std::pair<BasicBlock *, BasicBlock *>>(takenEdges)) {
    addCondition(from, [&](BasicBlock *next) { return next == to; });
    addConditions(from);
  }
  addConditions(site.call->getParent());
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

/// Equal for two launches that say the same.
static std::string getKey(const Launch &launch) {
  std::string key;
  raw_string_ostream out(key);
  DenseMap<const Value *, size_t> numbers;
  auto print = [&](const Value *value) {
    if (const auto *constant = dyn_cast_or_null<ConstantInt>(value))
      out << constant->getValue() << ' ';
    else
      out << '%' << (isa_and_nonnull<Instruction>(value) ? numbers[value] : uintptr_t(value))
          << ' ';
  };
  for (const Instruction &instruction : launch.entry->front()) {
    numbers.try_emplace(&instruction, numbers.size() + 1);
    out << instruction.getOpcodeName() << instruction.getType()
        << (isa<CmpInst>(instruction) ? cast<CmpInst>(instruction).getPredicate() : 0) << ' ';
    for_each(instruction.operand_values(), print);
  }
  for_each(launch.extents, print);
  for_each(launch.arguments, print);
  for_each(launch.conditions, print);
  for (const Launch::Alias &alias : launch.aliases)
    out << alias.first << '=' << alias.second << '+' << alias.bytes << ' ';
  return key;
}

/// Steps to the next case. False after the last.
static bool advance(SmallVector<Choice> &choices) {
  while (!choices.empty() && ++choices.back().taken == choices.back().count)
    choices.pop_back();
  return !choices.empty();
}

static std::vector<Launch> describeSite(Module &device, const LaunchSite &site, Analyses &analyses,
                                        bool withArguments) {
  // The block's extents are copied first, so theirs are the last choices to be given up.
  for (size_t choiceLimit = 4;; --choiceLimit) {
    std::vector<Launch> cases;
    SmallVector<Choice> choices;
    size_t tried = 0;
    do {
      Slicer slicer(device, site, analyses, choices, choiceLimit);
      if (slicer.run(withArguments))
        cases.push_back(std::move(slicer.launch));
    } while (++tried <= maxCases && advance(choices));
    if (tried <= maxCases)
      return cases;
  }
}

void findLaunches(Program &program, Module *host, SourceContext &sources) {
  const StringSet<> used = host ? findUsedVariables(*host) : StringSet<>();
  constexpr unsigned constantSpace = 4;
  for (GlobalVariable &global : program.device->globals())
    if (global.getAddressSpace() == constantSpace && global.isExternallyInitialized() &&
        global.hasInitializer() && !global.getInitializer()->isNullValue() &&
        !used.contains(global.getName()))
      program.tables.push_back(&global);

  const std::vector<LaunchSite> sites =
      host ? exposeLaunches(program, *host, sources) : std::vector<LaunchSite>();
  std::map<Function *, Analyses> analyses;
  for (Kernel &kernel : program.kernels) {
    bool hasUnknownLaunch = false;
    for (const bool withArguments : {true, false}) {
      kernel.launches.clear();
      StringSet<> keys;
      for (const LaunchSite &site : sites) {
        hasUnknownLaunch |= site.kernel == &kernel && !site.call;
        if (site.kernel != &kernel || !site.call || kernel.launches.size() > maxLaunches)
          continue;
        Function *function = site.call->getFunction();
        for (Launch &launch :
             describeSite(*program.device, site,
                          analyses.try_emplace(function, *function).first->second, withArguments))
          if (keys.insert(getKey(launch)).second)
            kernel.launches.push_back(std::move(launch));
      }
      if (kernel.launches.size() <= maxLaunches)
        break;
    }
    if (kernel.launches.size() > maxLaunches)
      kernel.launches.clear();
    if (hasUnknownLaunch || kernel.launches.empty())
      kernel.launches.emplace_back().entry = createEntry(*program.device);
  }
}

} // namespace kernelc::cuda
