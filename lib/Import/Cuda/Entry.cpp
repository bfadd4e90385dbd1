// The function that stands for one launch: its preconditions, and then the kernel.

#include "Steps.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;
using kernelc::import::Marker;

namespace kernelc::cuda {

void Subject::assume(const Twine &what, CallChain where) const {
  importer.sources.report({.severity = Diagnostic::Severity::Remark,
                           .message = what.str(),
                           .where = std::move(where),
                           .notes = {}});
}

void Subject::giveUp(const Instruction &where, const Twine &what) const {
  const std::string reason = ("the checker does not follow " + what).str();
  importer.error(where, Tag::Unproved, "cannot prove '" + kernel.name + "': " + reason, reason);
}

void Subject::require(IRBuilderBase &builder, Value *condition, const Twine &text) const {
  importer.createCheck(builder, condition, kc::abi::Fault::require, text);
}

/// Cooperative groups count over all three axes, whichever the kernel is meant for.
static bool onlyCounts(const Instruction &instruction) {
  for (const DILocation *loc = instruction.getDebugLoc(); loc; loc = loc->getInlinedAt())
    if (loc->getFilename().contains("cooperative_groups") &&
        is_contained({"thread_rank", "block_rank", "size", "num_threads", "num_blocks"},
                     loc->getScope()->getSubprogram()->getName()))
      return true;
  return false;
}

static std::array<bool, 6> findReadExtents(Function &kernel, const Preconditions &given) {
  std::array<bool, 6> isRead{true};
  for (Instruction &instruction : instructions(kernel)) {
    auto *call = dyn_cast<CallInst>(&instruction);
    if (!call)
      continue;
    const StringRef text =
        call->isInlineAsm() ? StringRef(cast<InlineAsm>(call->getCalledOperand())->getAsmString())
                            : call->getCalledOperand()->getName();
    for (const unsigned extent : seq(6U))
      if (text.contains((extent < 3 ? "tid." : "ctaid.") + std::string(1, "xyz"[extent % 3])))
        isRead[extent] |= extent % 3 == 0 || !onlyCounts(*call);
  }
  for (const Assumption &assumption : given.assumptions)
    for (const std::string &name : assumption.names)
      if (const std::optional<unsigned> extent = findExtent(name))
        isRead[*extent] = true;
  return isRead;
}

static Value *createExtent(IRBuilderBase &builder, const Subject &subject, unsigned extent) {
  if (subject.extents[extent] != 0)
    return builder.getInt64(subject.extents[extent]);
  Value *axis = builder.getInt32(extent % 3);
  return extent < 3 ? builder.CreateZExt(
                          import::createMarker(builder, Marker::block_dim, axis->getType(), axis),
                          builder.getInt64Ty())
                    : import::createMarker(builder, Marker::grid_dim, builder.getInt64Ty(), axis);
}

/// A value that no witness may rely on, for an extent of a launch that was not followed.
static Value *createLostExtent(IRBuilderBase &builder, Subject &subject, unsigned extent) {
  GlobalVariable *unknowns = getUnknowns(*subject.entry.getParent());
  std::vector<Field> &fields = subject.program.variables[unknowns].fields;
  fields.push_back({"the launch's " + getExtentName(extent), 16 * fields.size(), 4});
  fields.back().lost = subject.launch.lost;
  return builder.CreateLoad(builder.getInt32Ty(),
                            builder.CreatePtrAdd(unknowns, builder.getInt64(fields.back().offset)));
}

static void settleExtents(IRBuilderBase &builder, Subject &subject, const Preconditions &given) {
  const std::array<bool, 6> isRead = findReadExtents(*subject.kernel.function, given);
  SmallVector<std::string> unread;
  for (const unsigned extent : seq(6U)) {
    const auto &flag = extent < 3 ? given.block : given.grid;
    Value *launched = subject.launch.extents[extent];
    if (!flag && !launched && (isRead[extent] || subject.launch.mayUseAnyAxis) &&
        !subject.launch.lost.empty())
      launched = createLostExtent(builder, subject, extent);
    if (flag) {
      subject.extents[extent] = (*flag)[extent % 3];
    } else if (auto *constant = dyn_cast_or_null<ConstantInt>(launched)) {
      subject.extents[extent] = static_cast<int32_t>(constant->getSExtValue());
    } else if (!isRead[extent] && !launched) {
      subject.extents[extent] = 1;
      unread.push_back(getExtentName(extent));
    } else if (launched) {
      subject.require(builder,
                      builder.CreateICmpEQ(createExtent(builder, subject, extent),
                                           builder.CreateSExt(launched, builder.getInt64Ty())),
                      "the launch's " + getExtentName(extent));
    }
  }
  // Such a launch fails. A host often has one for another architecture's bounds.
  if (const std::optional<int32_t> most = subject.importer.kernel->maxThreads;
      most && !given.block && subject.getBlockThreads() > *most)
    subject.require(builder, builder.getFalse(), "the kernel's __launch_bounds__");
  if (!unread.empty())
    subject.assume("the axes that the kernel never reads have extent 1: " + join(unread, ", "));
}

static Value *loadField(IRBuilderBase &builder, GlobalVariable *variable, const Field &field) {
  return builder.CreateLoad(builder.getIntNTy(8 * field.bytes),
                            builder.CreatePtrAdd(variable, builder.getInt64(field.offset)));
}

/// For the report: what is fixed of this launch.
static void describeLaunch(const Subject &subject, const Preconditions &given,
                           ArrayRef<std::string> constants) {
  SmallVector<std::string> facts;
  for (const unsigned extent : seq(6U)) {
    const bool isGiven = extent < 3 ? given.block.has_value() : given.grid.has_value();
    if ((isGiven || isa_and_nonnull<ConstantInt>(subject.launch.extents[extent])) &&
        (extent % 3 == 0 || subject.extents[extent] != 1))
      facts.push_back(getExtentName(extent) + " = " + std::to_string(subject.extents[extent]));
  }
  append_range(facts, constants);
  if (subject.launch.place.line != 0)
    subject.assume("it is launched as here" + (facts.empty() ? "" : ", with " + join(facts, ", ")),
                   {subject.launch.place});
  else if (!facts.empty())
    subject.assume(join(facts, ", "));
}

/// The instructions that compute `argument`, which may be null.
static SmallVector<Instruction *> findSteps(Value *argument) {
  SmallSetVector<Instruction *, 8> steps;
  if (auto *last = dyn_cast_or_null<Instruction>(argument))
    steps.insert(last);
  for (size_t next = 0; next < steps.size(); ++next)
    for (Value *operand : steps[next]->operand_values())
      if (auto *step = dyn_cast<Instruction>(operand))
        steps.insert(step);
  return steps.takeVector();
}

/// Such an argument keeps its own name, since the kernel's products with it would swell.
static bool isIntricate(Value *argument) {
  return any_of(findSteps(argument), [](Instruction *step) {
    return (step->isIntDivRem() && !isa<Constant>(step->getOperand(1))) ||
           (step->getOpcode() == Instruction::And && !step->getType()->isIntegerTy(1));
  });
}

/// Where one of the `unknowns` that go into `argument` was lost. Empty if none was.
static std::string findLoss(Value *argument, const Variable &unknowns) {
  for (Instruction *step : filter_to_vector(findSteps(argument), IsaPred<LoadInst>)) {
    APInt offset(64, 0);
    (void)step->getOperand(0)->stripAndAccumulateConstantOffsets(step->getDataLayout(), offset,
                                                                 true);
    if (const Field *unknown = unknowns.findField(offset.getZExtValue());
        unknown && !unknown->lost.empty())
      return unknown->lost;
  }
  return "";
}

void completeEntry(Subject &subject, const Preconditions &given) {
  Function &kernel = *subject.kernel.function;
  Module &module = *kernel.getParent();
  const Launch &launch = subject.launch;
  IRBuilder<> builder(&subject.entry.front());
  builder.SetCurrentDebugLocation(import::createScope(subject.entry, kernel));
  subject.program.variables[getUnknowns(module)] = launch.unknowns;
  for (Value *condition : launch.conditions)
    subject.require(builder, condition, "what the host tests before the launch");
  settleExtents(builder, subject, given);

  auto follow = [&](ArrayRef<Value *> values) {
    return builder.CreateIntrinsic(builder.getVoidTy(), Intrinsic::fake_use, values);
  };
  subject.sharedBytes = launch.sharedBytes ? follow(launch.sharedBytes) : nullptr;
  for (const Launch::Alias &alias : launch.aliases)
    subject.aliasOffsets.push_back(follow(alias.bytes));
  SmallPtrSet<Value *, 8> dividing;
  for (const auto &[multiplier, shift, divisor] : launch.reciprocals) {
    subject.reciprocals.push_back(follow({multiplier, shift, divisor}));
    dividing.insert({multiplier, shift, divisor});
  }

  StringMap<Value *> named;
  SmallVector<Value *> arguments;
  SmallVector<std::string> constants;
  ArrayRef<Value *> launched = launch.arguments;
  for (auto [argument, param] : zip(kernel.args(), subject.kernel.params)) {
    Type *type = argument.hasByValAttr() ? argument.getParamByValType() : argument.getType();
    const uint64_t bytes = module.getDataLayout().getTypeAllocSize(type);
    GlobalVariable *input = subject.params.emplace_back(createInput(module, bytes, "kc.param"));
    subject.program.variables[input] = param;
    for (Field &field : subject.program.variables[input].fields)
      if (field.kind != Field::Kind::Pointer)
        field.lost = launch.lost;
    const bool isScalar = !argument.hasByValAttr() && type->isIntOrPtrTy();
    Value *whole = nullptr;
    // A reciprocal is recognised by its very values, so a struct gets those too, and constants.
    SmallVector<std::pair<uint64_t, Value *>> stored;
    for (Field &field : subject.program.variables[input].fields) {
      Value *known = launched.empty() ? nullptr : launched.consume_front();
      whole = isScalar && (!isIntricate(known) || dividing.contains(known)) ? known : nullptr;
      if (dividing.contains(known) || isa_and_nonnull<ConstantInt>(known))
        stored.emplace_back(field.offset, known);
      if (field.lost.empty())
        field.lost = findLoss(known, launch.unknowns);
      if (known && field.kind == Field::Kind::Pointer)
        known = builder.getInt64(0);
      Value *value = whole || dividing.contains(known) ? known : loadField(builder, input, field);
      if (known && !whole && !dividing.contains(known))
        subject.require(builder, builder.CreateICmpEQ(value, known), "the launch's " + field.name);
      const bool isSigned = field.kind == Field::Kind::Signed;
      named[field.name] = builder.CreateIntCast(value, builder.getInt64Ty(), isSigned);
      if (auto *constant = dyn_cast_or_null<ConstantInt>(known))
        constants.push_back(field.name + " = " + toString(constant->getValue(), 10, isSigned));
    }
    if (argument.hasByValAttr()) {
      IRBuilder<> start(&subject.entry.front(), subject.entry.front().begin());
      AllocaInst *copy = start.CreateAlloca(type, nullptr, param.name);
      builder.CreateMemCpy(copy, copy->getAlign(), input, input->getAlign(), bytes);
      for (const auto &[offset, value] : stored)
        builder.CreateStore(value, builder.CreatePtrAdd(copy, builder.getInt64(offset)));
      whole = copy;
    } else if (type->isIntegerTy(1)) {
      whole =
          builder.CreateIsNotNull(whole ? whole : builder.CreateLoad(builder.getInt8Ty(), input));
    } else if (!whole || whole->getType() != type) {
      whole = builder.CreateLoad(type, input);
    }
    arguments.push_back(whole);
  }
  describeLaunch(subject, given, constants);

  auto resolve = [&](StringRef name) -> Value * {
    if (const std::optional<unsigned> extent = findExtent(name))
      return createExtent(builder, subject, *extent);
    if (Value *value = named.lookup(name))
      return value;
    if (const auto constant = subject.kernel.constants.find(name);
        constant != subject.kernel.constants.end())
      return builder.getInt64(constant->second);
    for (GlobalVariable &global : module.globals())
      for (const Field &field : subject.program.variables.lookup(&global).fields)
        if (field.name == name)
          return builder.CreateIntCast(loadField(builder, &global, field), builder.getInt64Ty(),
                                       field.kind == Field::Kind::Signed);
    llvm_unreachable("the assumption was chosen for its names");
  };
  for (const Assumption &assumption : given.assumptions) {
    subject.require(builder, emitAssumption(builder, assumption, resolve), assumption.text);
    subject.assume(assumption.text);
  }
  builder.CreateCall(&kernel, arguments);
  builder.CreateRetVoid();
}

/// Whether `value` is compared, divided or widened as an unsigned number; or, if its type is
/// unsigned, whether it takes part in any arithmetic.
static bool servesAsUnsignedSize(Value *value, bool isUnsigned) {
  SmallSetVector<Value *, 8> same;
  same.insert(value);
  for (size_t next = 0; next < same.size(); ++next) {
    for (User *user : same[next]->users()) {
      const unsigned opcode = cast<Instruction>(user)->getOpcode();
      const auto *compare = dyn_cast<ICmpInst>(user);
      if ((compare && compare->isUnsigned()) ||
          is_contained({Instruction::UDiv, Instruction::URem}, opcode) ||
          (isUnsigned &&
           is_contained<std::initializer_list<unsigned>>(
               {Instruction::Add, Instruction::Sub, Instruction::Mul, Instruction::GetElementPtr},
               opcode)))
        return true;
      if (isa<SExtInst, ZExtInst>(user) ||
          (isa<TruncInst>(user) && user->getType()->isIntegerTy(32)) ||
          (isUnsigned && (isa<PHINode, SelectInst>(user) ||
                          (opcode == Instruction::LShr && user->getOperand(0) == same[next]))))
        same.insert(user);
    }
  }
  return false;
}

/// Whether `value` is a divisor, or a factor of one.
static bool servesAsDivisor(Value *value, unsigned depth) {
  return any_of(value->uses(), [&](Use &use) {
    auto *user = cast<Instruction>(use.getUser());
    return user->isIntDivRem()
               ? use.getOperandNo() == 1
               : depth > 0 && (isa<SExtInst>(user) || user->getOpcode() == Instruction::Mul) &&
                     servesAsDivisor(user, depth - 1);
  });
}

void assumeNaturalSizes(Subject &subject) {
  constexpr unsigned maxFactors = 4;
  MapVector<const Field *, GlobalVariable *> sizes;
  for (Instruction &instruction : instructions(subject.entry)) {
    auto *load = dyn_cast<LoadInst>(&instruction);
    if (!load || !(load->getType()->isIntegerTy(32) || load->getType()->isIntegerTy(64)))
      continue;
    APInt offset(64, 0);
    auto *input =
        dyn_cast<GlobalVariable>(load->getPointerOperand()->stripAndAccumulateConstantOffsets(
            load->getDataLayout(), offset, true));
    auto variable = subject.program.variables.find(input);
    if (!input || !input->isConstant() || variable == subject.program.variables.end())
      continue;
    const Field *field = variable->second.findField(offset.getZExtValue());
    if (field && field->kind != Field::Kind::Pointer &&
        load->getType()->isIntegerTy(8 * field->bytes) &&
        (servesAsUnsignedSize(load, field->kind == Field::Kind::Unsigned) ||
         servesAsDivisor(load, maxFactors)))
      sizes[field] = input;
  }
  // A constant that the launch passes in a struct speaks for itself.
  ArrayRef<Value *> launched = subject.launch.arguments;
  for (GlobalVariable *input : subject.params)
    for (const Field &field : subject.program.variables[input].fields)
      if (!launched.empty() && isa_and_nonnull<Constant>(launched.consume_front()))
        sizes.erase(&field);

  IRBuilder<> builder(&*subject.entry.front().getFirstNonPHIOrDbgOrAlloca());
  SmallVector<std::string> names;
  for (auto [field, input] : sizes) {
    subject.require(builder, builder.CreateIsNotNeg(loadField(builder, input, *field)),
                    field->name + " >= 0");
    names.push_back(field->name);
  }
  if (!names.empty())
    subject.assume("what is used as an unsigned size or a divisor has its top bit clear: " +
                   join(names, ", "));
}

} // namespace kernelc::cuda
