// Runs straight-line inline PTX on LLVM values. A register holds an integer, a pointer, or for a
// predicate a condition.

#include "Mbarriers.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/InlineAsm.h"

using namespace llvm;

namespace kernelc::cuda {
namespace {

/// The instructions that compute their result from their operands alone. A texture does not change
/// while a kernel runs.
constexpr StringLiteral pureInstructions[] = {
    "abs",      "add",  "and",          "bfe",   "bfi",  "bfind", "bmsk", "brev",  "clz",   "cnot",
    "copysign", "cos",  "createpolicy", "cvt",   "div",  "dp2a",  "dp4a", "ex2",   "fma",   "fns",
    "lg2",      "lop3", "mad",          "mad24", "max",  "min",   "mul",  "mul24", "neg",   "not",
    "or",       "popc", "prmt",         "rcp",   "rem",  "rsqrt", "sad",  "selp",  "set",   "setp",
    "shf",      "shl",  "shr",          "sin",   "slct", "sqrt",  "sub",  "suq",   "szext", "tanh",
    "testp",    "tex",  "tld4",         "txq",   "xor"};

struct Statement {
  /// The opcode, and then its qualifiers.
  SmallVector<StringRef> parts;
  StringRef name;
  SmallVector<StringRef> operands;
  /// The qualifiers that are types, such as "u32".
  SmallVector<StringRef, 2> types;

  bool has(StringRef qualifier) const { return is_contained(parts, qualifier); }
  bool isInteger() const {
    return !types.empty() && !has("sat") && !has("cc") && all_of(types, [](StringRef type) {
      return type == "pred" ||
             (StringRef("usb").contains(type[0]) && all_of(type.drop_front(), isDigit));
    });
  }
};

class Interpreter {
public:
  Interpreter(Machine &machine, CallInst &call) : machine(machine), call(call) {}
  Expected<Value *> run();

private:
  bool execute(StringRef text);
  bool execute(const Statement &statement);
  bool executeCollective(const Statement &statement);
  bool executeAccess(const Statement &statement);
  bool executeCopy(const Statement &statement);
  bool executeMbarrier(const Statement &statement);
  Value *computeInteger(const Statement &statement);
  Value *compare(const Statement &statement);

  Type *getType(StringRef name);
  Value *read(StringRef operand, Type *type);
  Value *readAddress(StringRef operand, bool isSurface);
  void write(StringRef operand, Value *value);

  Machine &machine;
  CallInst &call;
  StringMap<Value *> registers;
  /// False once an operand made no sense.
  bool isUnderstood = true;
  /// Whether the statement at hand is repeated until the predicate that it sets is true.
  bool isSpinning = false;
};

} // namespace

/// Splits at the separators that no bracket encloses.
static SmallVector<StringRef> splitOutside(StringRef text, StringRef separators) {
  SmallVector<StringRef> pieces;
  int depth = 0;
  size_t start = 0;
  for (const size_t at : seq(text.size() + 1)) {
    const char letter = at < text.size() ? text[at] : separators[0];
    depth += (letter == '{' || letter == '[') - (letter == '}' || letter == ']');
    if (at < text.size() && (depth > 0 || !separators.contains(letter)))
      continue;
    if (const StringRef piece = text.slice(start, at).trim(); !piece.empty())
      pieces.push_back(piece);
    start = at + 1;
  }
  return pieces;
}

/// The members of `{a, b}`, or the operand itself.
static SmallVector<StringRef> getMembers(StringRef operand) {
  return operand.consume_front("{") ? splitOutside(operand.drop_back(operand.ends_with("}")), ",")
                                    : SmallVector<StringRef>{operand};
}

/// Floats are kept as their bits.
Type *Interpreter::getType(StringRef name) {
  unsigned bits = 0, lanes = 1;
  if (name == "pred")
    return machine.getInt1Ty();
  if (!name.consume_front("bf") && !name.consume_front("tf") &&
      (name.empty() || !StringRef("usbf").contains(name[0]) || (name = name.drop_front()).empty()))
    return nullptr;
  if (name.consumeInteger(10, bits) ||
      (name.consume_front("x") && name.consumeInteger(10, lanes)) || !name.empty() || bits == 0 ||
      bits > 128 || lanes == 0 || lanes > 4)
    return nullptr;
  return machine.getIntNTy(bits * lanes);
}

/// With no `type`, as it is.
Value *Interpreter::read(StringRef operand, Type *type) {
  Type *fallback = type ? type : machine.getInt64Ty();
  if (operand.consume_front("!"))
    return machine.CreateNot(read(operand, machine.getInt1Ty()));
  if (operand.starts_with("{")) {
    const SmallVector<StringRef> members = getMembers(operand);
    const unsigned width =
        std::max<size_t>(fallback->getIntegerBitWidth() / std::max<size_t>(members.size(), 1), 1);
    Value *whole = ConstantInt::get(fallback, 0);
    for (const auto [number, member] : enumerate(members))
      whole = machine.CreateOr(
          machine.CreateShl(machine.CreateZExt(read(member, machine.getIntNTy(width)), fallback),
                            number * width),
          whole);
    return whole;
  }
  if (auto known = registers.find(operand); known != registers.end()) {
    if (!known->second)
      return Constant::getNullValue(fallback);
    return type ? machine.convert(known->second, type) : known->second;
  }
  if (operand.consume_front("%") || operand == "WARP_SZ") {
    isUnderstood &= !operand.contains("cluster") && operand.size() > 3;
    return machine.specialRegister(operand, fallback);
  }
  const bool isNegative = operand.consume_front("-");
  const bool isBits =
      operand.consume_front_insensitive("0f") || operand.consume_front_insensitive("0d");
  if (uint64_t number = 0; !operand.rtrim('U').getAsInteger(isBits ? 16 : 0, number))
    return machine.convert(machine.getInt64(isNegative ? -number : number), fallback);
  isUnderstood &= !operand.empty() && isDigit(operand[0]);
  return machine.opaque((isNegative ? "-" : "") + operand, fallback, {});
}

void Interpreter::write(StringRef operand, Value *value) {
  const SmallVector<StringRef> members = getMembers(operand);
  if (operand.starts_with("{")) {
    const unsigned width = std::max<size_t>(
        value->getType()->getScalarSizeInBits() / std::max<size_t>(members.size(), 1), 1);
    for (const auto [number, member] : enumerate(members))
      write(member, machine.CreateTrunc(machine.CreateLShr(value, number * width),
                                        machine.getIntNTy(width)));
  } else if (operand != "_") {
    isUnderstood &= registers.contains(operand);
    registers[operand] = value;
  }
}

/// `[base + offset]`, or for a surface `[handle, {x, y, z}]`.
Value *Interpreter::readAddress(StringRef operand, bool isSurface) {
  isUnderstood &= operand.consume_front("[") && operand.consume_back("]");
  auto [base, rest] = operand.split(isSurface ? ',' : '+');
  Value *address = read(base.trim(), nullptr);
  if (!address->getType()->isPointerTy())
    address = machine.convert(address, machine.getPtrTy());
  if (rest.empty())
    return address;
  auto readOffset = [&](StringRef text) {
    return machine.CreateSExt(read(text.trim(), machine.getInt32Ty()), machine.getInt64Ty());
  };
  if (!isSurface)
    return machine.CreatePtrAdd(address, readOffset(rest));
  // A surface is taken for the largest array that it could be. No access outside it happens.
  constexpr int64_t extents[] = {1 << 24, 1 << 20, 1 << 16};
  int64_t stride = 1;
  Value *isInside = machine.getTrue();
  for (const auto [member, extent] : zip(getMembers(rest.trim()), extents)) {
    Value *coordinate = readOffset(member);
    isInside =
        machine.CreateAnd(machine.CreateICmpULT(coordinate, machine.getInt64(extent)), isInside);
    address =
        machine.CreatePtrAdd(address, machine.CreateMul(coordinate, machine.getInt64(stride)));
    stride *= extent;
  }
  return machine.CreateSelect(isInside, address, Constant::getNullValue(address->getType()));
}

Value *Interpreter::compare(const Statement &statement) {
  const bool isSigned = statement.types[0][0] == 's';
  const auto predicate = StringSwitch<std::optional<CmpInst::Predicate>>(statement.parts[1])
                             .Case("eq", CmpInst::ICMP_EQ)
                             .Case("ne", CmpInst::ICMP_NE)
                             .Cases({"lt", "lo"}, CmpInst::ICMP_ULT)
                             .Cases({"le", "ls"}, CmpInst::ICMP_ULE)
                             .Cases({"gt", "hi"}, CmpInst::ICMP_UGT)
                             .Cases({"ge", "hs"}, CmpInst::ICMP_UGE)
                             .Default(std::nullopt);
  Type *type = getType(statement.types[0]);
  return predicate
             ? machine.CreateICmp(isSigned ? ICmpInst::getSignedPredicate(*predicate) : *predicate,
                                  read(statement.operands[1], type),
                                  read(statement.operands[2], type))
             : nullptr;
}

/// Null for what has no exact form here.
Value *Interpreter::computeInteger(const Statement &statement) {
  const StringRef opcode = statement.parts[0];
  const size_t count = statement.operands.size() - 1;
  Type *type = getType(statement.types.back());
  const bool isSigned = statement.types.back()[0] == 's';
  const unsigned width = type->getIntegerBitWidth();
  auto operand = [&](unsigned number) { return read(statement.operands[number], type); };
  // A count of bits stops at the width.
  auto shift = [&](Instruction::BinaryOps kind, Value *value, Value *amount) {
    Value *isShort = machine.CreateICmpULT(amount, ConstantInt::get(amount->getType(), width));
    Value *shifted =
        machine.CreateBinOp(kind, value,
                            machine.CreateSelect(isShort, machine.convert(amount, type),
                                                 ConstantInt::get(type, width - 1)));
    return kind == Instruction::AShr
               ? shifted
               : machine.CreateSelect(isShort, shifted, ConstantInt::get(type, 0));
  };
  auto bitCount = [&](unsigned number) {
    return read(statement.operands[number], machine.getInt32Ty());
  };

  if (count == 1 && (opcode == "not" || opcode == "neg"))
    return opcode == "not" ? machine.CreateNot(operand(1)) : machine.CreateNeg(operand(1));
  if (count == 1 && opcode == "cvt" && statement.types.size() == 2 &&
      !statement.types[0].ends_with("8") && !statement.types[0].ends_with("16"))
    return machine.CreateIntCast(operand(1), getType(statement.types[0]), isSigned);
  if (count == 3 && opcode == "bfe" && !isSigned)
    return machine.CreateAnd(
        shift(Instruction::LShr, operand(1), machine.CreateAnd(bitCount(2), 255)),
        machine.CreateSub(
            shift(Instruction::Shl, ConstantInt::get(type, 1), machine.CreateAnd(bitCount(3), 255)),
            ConstantInt::get(type, 1)));
  if (count == 3 && opcode == "mad" && statement.has("lo"))
    return machine.CreateAdd(machine.CreateMul(operand(1), operand(2)), operand(3));
  if (count != 2)
    return nullptr;
  if (opcode == "setp" && statement.parts.size() == 3)
    return compare(statement);
  if (opcode == "shl" || opcode == "shr")
    return shift(opcode == "shl" ? Instruction::Shl
                 : isSigned      ? Instruction::AShr
                                 : Instruction::LShr,
                 operand(1), bitCount(2));
  if ((opcode == "min" || opcode == "max") && statement.parts.size() == 2)
    return machine.CreateBinaryIntrinsic(opcode == "min"
                                             ? (isSigned ? Intrinsic::smin : Intrinsic::umin)
                                             : (isSigned ? Intrinsic::smax : Intrinsic::umax),
                                         operand(1), operand(2));
  const auto kind = StringSwitch<std::optional<Instruction::BinaryOps>>(opcode)
                        .Case("add", Instruction::Add)
                        .Case("sub", Instruction::Sub)
                        .Case("and", Instruction::And)
                        .Case("or", Instruction::Or)
                        .Case("xor", Instruction::Xor)
                        .Case("mul", Instruction::Mul)
                        .Default(std::nullopt);
  return kind && (opcode != "mul" || statement.has("lo"))
             ? machine.CreateBinOp(*kind, operand(1), operand(2))
             : nullptr;
}

bool Interpreter::executeCollective(const Statement &statement) {
  const StringRef opcode = statement.parts[0];
  const ArrayRef<StringRef> operands = statement.operands;
  auto word = [&](size_t number) { return read(operands[number], machine.getInt32Ty()); };
  auto truth = [&](size_t number) { return read(operands[number], machine.getInt1Ty()); };
  auto pick = [&](ArrayRef<StringRef> modes) {
    const auto *found = find_if(modes, [&](StringRef mode) { return statement.has(mode); });
    isUnderstood &= found != modes.end();
    return found == modes.end() ? modes[0] : *found;
  };
  const bool isBarrier = (opcode == "bar" || opcode == "barrier") && !statement.has("cluster");
  if (isBarrier && statement.has("warp") && operands.size() == 1) {
    machine.warpBarrier(word(0));
  } else if (isBarrier && statement.has("sync") && operands.size() == 1 && isa<Constant>(word(0))) {
    machine.barrier();
  } else if (isBarrier && statement.has("red") && operands.size() == 3 && isa<Constant>(word(1))) {
    write(operands[0], machine.countingBarrier(pick({"popc", "and", "or"}), truth(2)));
  } else if (opcode == "shfl" && operands.size() == 5) {
    auto [value, isInRange] =
        machine.shuffle(pick({"idx", "up", "down", "bfly"}), word(4), word(1), word(2), word(3));
    auto [result, flag] = operands[0].split('|');
    write(result.trim(), value);
    if (!flag.empty())
      write(flag.trim(), isInRange);
  } else if (opcode == "vote" && operands.size() == 3) {
    write(operands[0], machine.vote(pick({"ballot", "any", "all", "uni"}), word(2), truth(1)));
  } else if (opcode == "redux" && operands.size() == 3) {
    write(operands[0], machine.combine(word(2), word(1), machine.getInt32Ty()));
  } else if (opcode == "activemask" && operands.size() == 1) {
    write(operands[0], machine.activeLanes());
  } else {
    return false;
  }
  return true;
}

bool Interpreter::executeAccess(const Statement &statement) {
  const StringRef opcode = statement.parts[0];
  const ArrayRef<StringRef> operands = statement.operands;
  const bool isSurface = opcode == "suld" || opcode == "sust";
  const bool gives = is_contained({"ld", "ldu", "atom", "suld", "ldmatrix"}, opcode);
  if ((!gives && !is_contained({"st", "red", "sust"}, opcode)) || operands.size() < 2 ||
      statement.types.empty() || statement.has("async") || statement.has("param") ||
      statement.has("clamp") || statement.name.contains("::cluster") ||
      (isSurface && !statement.has("b")) || (opcode == "atom" && operands.size() < 3))
    return false;
  Value *address = readAddress(operands[gives], isSurface);
  const SmallVector<StringRef> members = getMembers(operands[!gives]);
  if (opcode == "ldmatrix") {
    // Each matrix takes a row from eight lanes.
    machine.when(machine.CreateICmpULT(machine.lane(), machine.getInt32(8 * members.size())),
                 [&] { machine.load(machine.getInt128Ty(), address); });
    for (const StringRef member : members)
      write(member, machine.unknown(machine.getInt32Ty()));
    return true;
  }
  const Consistency consistency = Consistency::parse(statement.parts, AtomicOrdering::Monotonic);
  const bool isAtomic =
      consistency.ordering != AtomicOrdering::Monotonic || statement.has("relaxed");
  const bool isUncached = statement.has("volatile") || statement.has("cv");
  Type *type = getType(statement.types.back());
  for (const auto [number, member] : enumerate(members)) {
    Value *place = machine.CreateConstGEP1_64(type, address, number);
    if (opcode == "atom" || opcode == "red") {
      const SmallVector<StringRef> sources = getMembers(operands[gives + 1]);
      if (sources.size() != members.size())
        return false;
      SmallVector<Value *> values{read(sources[number], type)};
      if (statement.has("cas") && operands.size() > 3)
        values.push_back(read(operands[3], type));
      const StringRef operation = statement.has("exch")    ? "exch"
                                  : statement.has("cas")   ? "cas"
                                  : !statement.isInteger() ? "other"
                                  : statement.has("add")   ? "add"
                                  : statement.has("inc")   ? "inc"
                                                           : "other";
      Value *old = machine.atomic(operation, place, values, consistency);
      if (gives)
        write(member, old);
      continue;
    }
    Instruction *access = gives ? static_cast<Instruction *>(machine.load(type, place))
                                : machine.CreateStore(read(member, type), place);
    if (isAtomic)
      machine.setAtomic(*access, consistency);
    else if (gives)
      cast<LoadInst>(access)->setVolatile(isUncached);
    else
      cast<StoreInst>(access)->setVolatile(isUncached);
    // A narrow value fills its register as its sign says.
    if (gives)
      write(member, statement.types.back()[0] == 's' && type->getIntegerBitWidth() < 64
                        ? machine.CreateSExt(access, machine.getInt64Ty())
                        : access);
  }
  return true;
}

bool Interpreter::executeCopy(const Statement &statement) {
  const StringRef kind = statement.parts[2];
  const ArrayRef<StringRef> operands = statement.operands;
  auto word = [&](size_t number) { return read(operands[number], machine.getInt32Ty()); };
  if (kind == "bulk") {
    if (!statement.name.starts_with("cp.async.bulk.shared::") || !statement.has("global") ||
        statement.name.contains("multicast") || operands.size() < 4)
      return false;
    createMbarrierStep(machine, MbarrierStep::CopyBulk, readAddress(operands[3], false), word(2),
                       {readAddress(operands[0], false), readAddress(operands[1], false)});
    return true;
  }
  if (kind == "commit_group" || kind == "wait_all")
    machine.commitCopies();
  if (kind == "wait_all" || (kind == "wait_group" && operands.size() == 1))
    machine.waitForCopies(operands.empty() ? machine.getInt32(0) : word(0));
  if (kind != "ca" && kind != "cg")
    return is_contained({"commit_group", "wait_all", "wait_group"}, kind);
  auto *size = operands.size() >= 3 ? dyn_cast<ConstantInt>(word(2)) : nullptr;
  if (!size || !is_contained({4U, 8U, 16U}, size->getZExtValue()))
    return false;
  // A further operand is the size of the source, or a predicate that says to ignore it.
  Value *isRead = nullptr;
  if (operands.size() > 3 + statement.name.contains("cache_hint")) {
    Value *given = read(operands[3], nullptr);
    isRead = given->getType()->isIntegerTy(1) ? machine.CreateNot(given)
                                              : machine.CreateIsNotNull(given);
  }
  machine.startCopy(readAddress(operands[0], false), readAddress(operands[1], false),
                    size->getZExtValue(), isRead);
  return true;
}

bool Interpreter::executeMbarrier(const Statement &statement) {
  const ArrayRef<StringRef> operands = statement.operands;
  const bool isTest = statement.has("try_wait") || statement.has("test_wait");
  const bool gives = isTest || (statement.parts[0] == "mbarrier" && statement.has("arrive"));
  if (operands.size() <= gives || statement.name.contains("::cluster") ||
      statement.has("noComplete") || statement.has("noinc") || (gives && statement.has("relaxed")))
    return false;
  using enum MbarrierStep;
  Value *address = readAddress(operands[gives], false);
  ArrayRef<StringRef> values = operands.drop_front(gives + 1);
  if (statement.has("expect_tx") && !values.empty()) {
    createMbarrierStep(machine, ExpectBytes, address,
                       read(values.consume_front(), machine.getInt32Ty()));
    if (!gives)
      return true;
  }
  const bool isParity = statement.has("parity");
  const std::optional<MbarrierStep> step =
      isTest ? (isSpinning ? (isParity ? WaitParity : Wait) : (isParity ? TestParity : Test))
             : StringSwitch<std::optional<MbarrierStep>>(statement.parts[1])
                   .Case("init", Init)
                   .Case("arrive", Arrive)
                   .Case("async", TrackCopies)
                   .Case("inval", Invalidate)
                   .Default(std::nullopt);
  if (!step)
    return false;
  Type *type = isTest && !isParity ? machine.getInt64Ty() : machine.getInt32Ty();
  Value *result = createMbarrierStep(machine, *step, address,
                                     values.empty() ? machine.getInt32(step == Arrive ? 1 : 0)
                                                    : read(values[0], type));
  if (gives)
    write(operands[0], !isTest      ? result
                       : isSpinning ? machine.getTrue()
                                    : machine.CreateIsNotNull(result));
  return true;
}

bool Interpreter::execute(const Statement &statement) {
  const StringRef opcode = statement.parts[0];
  const ArrayRef<StringRef> operands = statement.operands;
  if (is_contained({"prefetch", "prefetchu", "nanosleep", "pmevent", "griddepcontrol"}, opcode))
    return true;
  // Bulk copies are taken to be ordered with other accesses whether or not it stands there.
  if (statement.name.starts_with("fence.proxy.async"))
    return true;
  if (opcode == "membar" || (opcode == "fence" && !statement.has("proxy"))) {
    machine.fence(Consistency::parse(statement.parts, AtomicOrdering::SequentiallyConsistent));
    return true;
  }
  if (statement.name.starts_with("mbarrier.") || statement.name.starts_with("cp.async.mbarrier."))
    return executeMbarrier(statement);
  if (statement.name.starts_with("cp.async."))
    return executeCopy(statement);
  if (opcode == "trap" || opcode == "brkpt") {
    machine.subject.importer.createCheck(machine, machine.getFalse(), kc::abi::Fault::trap,
                                         "a trap was reached");
    return true;
  }
  if (is_contained({"ldmatrix", "mma", "movmatrix"}, opcode))
    machine.gatherWarp();
  if (executeCollective(statement) || executeAccess(statement))
    return true;
  if (operands.size() < 2)
    return false;
  Type *type = statement.types.empty() ? nullptr : getType(statement.types.back());
  if (type && operands.size() == 2 && (opcode == "mov" || opcode == "cvta")) {
    Value *held = registers.lookup(operands[1]);
    const bool keepsPointer =
        held && held->getType()->isPointerTy() && !operands[0].starts_with("{");
    write(operands[0], keepsPointer ? held : read(operands[1], type));
    return true;
  }
  if (type && operands.size() == 4 && opcode == "selp") {
    write(operands[0], machine.CreateSelect(read(operands[3], machine.getInt1Ty()),
                                            read(operands[1], type), read(operands[2], type)));
    return true;
  }
  if (opcode == "isspacep" && !statement.name.contains("cluster")) {
    write(operands[0],
          machine.CreateCall(machine.subject.entry.getParent()->getOrInsertFunction(
                                 ("llvm.nvvm." + statement.name.split("::").first).str(),
                                 machine.getInt1Ty(), machine.getPtrTy()),
                             read(operands[1], machine.getPtrTy())));
    return true;
  }
  const bool isPure = is_contained(pureInstructions, opcode) || opcode.starts_with("v");
  // These depend on the carry flag, or on the other lanes' registers.
  if (!isPure && !is_contained({"addc", "subc", "madc", "mma", "movmatrix"}, opcode))
    return false;
  if (Value *exact =
          statement.isInteger() && !operands[0].contains('|') ? computeInteger(statement) : nullptr)
    return write(operands[0], exact), true;

  SmallVector<StringRef> names;
  for (const StringRef operand : operands.drop_front())
    SplitString(operand, names, "[]{}, \t\n");
  const auto inputs = map_to_vector(names, [&](StringRef name) {
    return read(registers.contains(name.split('.').first) ? name.split('.').first : name, nullptr);
  });
  SmallVector<StringRef> results;
  SplitString(operands[0], results, "{}|, \t\n");
  for (const auto [number, result] : enumerate(results)) {
    Type *own = opcode == "setp" || opcode == "testp" ? machine.getInt1Ty() : machine.getInt64Ty();
    write(result.split('.').first,
          isPure ? machine.opaque(join(operands, ",") + statement.name + Twine(number), own, inputs)
                 : machine.unknown(own));
  }
  return true;
}

bool Interpreter::execute(StringRef text) {
  Value *predicate = nullptr;
  if (text.consume_front("@")) {
    auto [name, rest] = getToken(text);
    predicate = read(name, machine.getInt1Ty());
    text = rest;
  }
  Statement statement;
  text = text.ltrim();
  statement.name =
      text.take_while([](char letter) { return isAlnum(letter) || strchr("._:", letter); });
  StringRef rest = text.drop_front(statement.name.size());
  if (statement.name.starts_with(".reg")) {
    while ((rest = rest.ltrim()).starts_with("."))
      rest = getToken(rest).second;
    for (const StringRef name : splitOutside(rest, ",")) {
      auto [stem, range] = name.split('<');
      unsigned count = 0;
      range.consumeInteger(10, count);
      registers[stem] = nullptr;
      for (const unsigned number : seq(std::min(count, 1024U)))
        registers[(stem + Twine(number)).str()] = nullptr;
    }
    return true;
  }
  append_range(statement.parts, split(statement.name, '.'));
  if (statement.name.empty() || statement.parts[0].contains(':'))
    return false;
  statement.operands = splitOutside(rest, ",");
  statement.types = filter_to_vector<2>(drop_begin(statement.parts),
                                        [&](StringRef part) { return getType(part) != nullptr; });
  if (!predicate)
    return execute(statement) && isUnderstood;

  // Where the predicate is false, each register keeps its value.
  const StringMap<Value *> before = registers;
  bool isKnown = false;
  BasicBlock *skipped = machine.GetInsertBlock(), *taken = nullptr;
  machine.when(predicate, [&] {
    isKnown = execute(statement);
    taken = machine.GetInsertBlock();
  });
  for (auto &[name, value] : registers) {
    Value *old = before.lookup(name);
    if (old == value)
      continue;
    Machine early(machine.subject, *skipped->getTerminator());
    PHINode *phi = PHINode::Create(value->getType(), 2, "", machine.GetInsertBlock()->begin());
    phi->addIncoming(old ? early.convert(old, value->getType()) : early.unknown(value->getType()),
                     skipped);
    phi->addIncoming(value, taken);
    value = phi;
  }
  return isKnown && isUnderstood;
}

/// Without comments, and with each operand spelled `$0`.
static std::string normalise(StringRef text) {
  std::string plain;
  while (!text.empty()) {
    if (text.starts_with("//")) {
      text = text.split('\n').second;
    } else if (text.starts_with("/*")) {
      text = text.split("*/").second;
    } else if (text.consume_front("${")) {
      plain += "$" + text.split('}').first.split(':').first.str();
      text = text.split('}').second;
    } else {
      plain += text.front();
      text = text.drop_front();
    }
  }
  return plain;
}

/// Takes `L:` from the start of `statement`, and gives the name, which is empty if there is none.
static StringRef takeLabel(StringRef &statement) {
  const auto [name, rest] = statement.split(':');
  if (name == statement || name.trim().find_first_of(". \t\n") != StringRef::npos)
    return "";
  statement = rest.ltrim("{} \t\n\r");
  return name.trim();
}

/// Whether the first of `statements` is `L: mbarrier.try_wait p, ...`, and is followed by `@!p bra
/// L`, or by `@p bra D`, `bra L` and `D:`. If so, removes the labels and empties the branches.
static bool takeSpinLoop(MutableArrayRef<StringRef> statements) {
  StringRef test = statements[0];
  const StringRef label = takeLabel(test);
  const std::string predicate = getToken(getToken(test).second, " \t\n,").first.str();
  // The target of a branch under `guard`, which may be empty.
  auto getTarget = [&](size_t number, StringRef guard) -> std::optional<StringRef> {
    SmallVector<StringRef> words;
    SplitString(number < statements.size() ? statements[number] : "", words);
    if (words.size() != 2U + !guard.empty() || (!guard.empty() && words[0] != guard) ||
        words[words.size() - 2].split('.').first != "bra")
      return std::nullopt;
    return words.back();
  };
  if (label.empty() || !test.starts_with("mbarrier.") || !getToken(test).first.contains("_wait"))
    return false;
  if (getTarget(1, "@!" + predicate) != label) {
    StringRef rest = statements.size() > 3 ? statements[3] : "";
    if (getTarget(2, "") != label || getTarget(1, "@" + predicate) != takeLabel(rest))
      return false;
    statements[2] = "";
    statements[3] = rest;
  }
  statements[0] = test;
  statements[1] = "";
  return true;
}

Expected<Value *> Interpreter::run() {
  auto *code = cast<InlineAsm>(call.getCalledOperand());
  unsigned outputs = 0, number = 0;
  auto argument = call.arg_begin();
  auto name = [](unsigned operand) { return "$" + std::to_string(operand); };
  for (const InlineAsm::ConstraintInfo &constraint : code->ParseConstraints()) {
    if (constraint.isIndirect)
      return createStringError("a memory operand");
    if (constraint.Type == InlineAsm::isOutput) {
      registers[name(number++)] = nullptr;
      ++outputs;
    } else if (constraint.Type == InlineAsm::isInput) {
      Value *value = *argument++;
      if (!value->getType()->isSingleValueType())
        return createStringError("an operand that is a struct");
      registers[name(number++)] = value;
      if (unsigned tied = 0; to_integer(constraint.Codes[0], tied))
        registers[name(tied)] = value;
    }
  }

  const std::string text = normalise(code->getAsmString());
  SmallVector<StringRef> statements;
  for (const StringRef statement : split(text, ';'))
    statements.push_back(statement.ltrim("{} \t\n\r").rtrim());
  for (const size_t next : seq(statements.size())) {
    isSpinning = takeSpinLoop(MutableArrayRef(statements).drop_front(next));
    const StringRef statement = statements[next];
    if (!statement.empty() && !execute(statement))
      return createStringError(
          getToken(statement.starts_with("@") ? getToken(statement).second : statement).first);
  }

  auto *record = dyn_cast<StructType>(call.getType());
  auto result = [&](unsigned output, Type *type) {
    Value *value = registers[name(output)];
    return value ? machine.convert(value, type) : machine.unknown(type);
  };
  if (!record)
    return outputs == 0 ? nullptr : result(0, call.getType());
  Value *all = Constant::getNullValue(record);
  for (const unsigned output : seq(outputs))
    all = machine.CreateInsertValue(all, result(output, record->getElementType(output)), output);
  return all;
}

Expected<Value *> lowerInlinePTX(Machine &machine, CallInst &call) {
  return Interpreter(machine, call).run();
}

} // namespace kernelc::cuda
