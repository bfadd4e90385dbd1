// The conditions of `--assume`.

#include "Steps.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

namespace kernelc::cuda {

using Expression = Assumption::Expression;

namespace {

/// From the loosest to the tightest. Where one begins another, the longer is tried first.
constexpr std::array<std::array<StringLiteral, 4>, 10> operators{{{"||", "", "", ""},
                                                                  {"&&", "", "", ""},
                                                                  {"|", "", "", ""},
                                                                  {"^", "", "", ""},
                                                                  {"&", "", "", ""},
                                                                  {"==", "!=", "", ""},
                                                                  {"<=", ">=", "<", ">"},
                                                                  {"<<", ">>", "", ""},
                                                                  {"+", "-", "", ""},
                                                                  {"*", "/", "%", ""}}};
constexpr size_t maxLength = 1000;

class Parser {
public:
  Parser(StringRef text, std::vector<std::string> &names) : rest(text), names(names) {}

  Expression parseBinary(size_t level);

  StringRef rest;
  /// What was expected where `rest` starts.
  StringRef missing;

private:
  Expression parseOperand();
  bool take(StringRef token);

  std::vector<std::string> &names;
};

} // namespace

bool Parser::take(StringRef token) {
  rest = rest.ltrim();
  const bool isHalf = token.size() == 1 && StringRef("|&<>").contains(token[0]) &&
                      rest.drop_front(!rest.empty()).starts_with(token);
  return missing.empty() && !token.empty() && !isHalf && rest.consume_front(token);
}

Expression Parser::parseOperand() {
  for (const char *sign : {"!", "-", "~"})
    if (take(sign))
      return {sign, {parseOperand()}};
  if (take("(")) {
    Expression inner = parseBinary(0);
    if (!take(")") && missing.empty())
      missing = "')'";
    return inner;
  }
  const StringRef word =
      rest.take_while([](char letter) { return isAlnum(letter) || strchr("_.[]", letter); });
  int64_t number = 0;
  const bool isNumber = !word.empty() && isDigit(word[0]);
  if (word.empty() || (isNumber && word.rtrim("uUlL").getAsInteger(0, number))) {
    missing = missing.empty() ? "a name or an integer" : missing;
    return {};
  }
  rest = rest.drop_front(word.size());
  if (isNumber || is_contained({"true", "false", "warpSize"}, word))
    return {std::to_string(isNumber ? number : word == "warpSize" ? 32 : word == "true"), {}};
  names.emplace_back(word);
  return {word.str(), {}};
}

Expression Parser::parseBinary(size_t level) {
  if (level == operators.size())
    return parseOperand();
  Expression left = parseBinary(level + 1);
  while (true) {
    const auto *token = find_if(operators[level], [&](StringRef each) { return take(each); });
    if (token == operators[level].end())
      return left;
    left = {token->str(), {std::move(left), parseBinary(level + 1)}};
  }
}

Expected<Assumption> Assumption::parse(StringRef text) {
  if (text.size() > maxLength)
    return createStringError("a condition may have at most " + Twine(maxLength) + " characters");
  Assumption assumption;
  assumption.text = text;
  Parser parser(text, assumption.names);
  assumption.root = parser.parseBinary(0);
  if (parser.missing.empty() && parser.rest.trim().empty())
    return assumption;
  return createStringError(
      "in '" + text + "', expected " + (parser.missing.empty() ? "an operator" : parser.missing) +
      (parser.rest.empty() ? " at the end" : " before '" + parser.rest.str() + "'"));
}

std::string getExtentName(unsigned extent) {
  return (extent < 3 ? "blockDim." : "gridDim.") + std::string(1, "xyz"[extent % 3]);
}

std::optional<unsigned> findExtent(StringRef name) {
  for (const unsigned extent : seq(6U))
    if (name == getExtentName(extent))
      return extent;
  return std::nullopt;
}

std::optional<std::string> Assumption::findUnknownName(const Program &program,
                                                       const Kernel &kernel) const {
  for (const std::string &name : names) {
    auto hasName = [&](const Variable &variable) {
      return any_of(variable.fields, [&](const Field &field) { return field.name == name; });
    };
    if (!findExtent(name) && !kernel.constants.contains(name) && none_of(kernel.params, hasName) &&
        none_of(make_second_range(program.variables), hasName))
      return name;
  }
  return std::nullopt;
}

static Value *emit(IRBuilderBase &builder, const Expression &expression,
                   function_ref<Value *(StringRef)> resolve) {
  const StringRef token = expression.token;
  if (int64_t number = 0; expression.operands.empty())
    return token.getAsInteger(10, number) ? resolve(token) : builder.getInt64(number);
  const auto operands = map_to_vector(
      expression.operands, [&](const Expression &each) { return emit(builder, each, resolve); });
  auto number = [&](size_t at) { return builder.CreateZExt(operands[at], builder.getInt64Ty()); };
  auto truth = [&](size_t at) {
    return operands[at]->getType()->isIntegerTy(1) ? operands[at]
                                                   : builder.CreateIsNotNull(operands[at]);
  };
  if (operands.size() == 1)
    return token == "-" ? builder.CreateNSWNeg(number(0))
                        : builder.CreateNot(token == "!" ? truth(0) : number(0));
  if (token == "&&" || token == "||")
    return builder.CreateBinOp(token == "&&" ? Instruction::And : Instruction::Or, truth(0),
                               truth(1));
  const auto predicate = StringSwitch<std::optional<CmpInst::Predicate>>(token)
                             .Case("==", CmpInst::ICMP_EQ)
                             .Case("!=", CmpInst::ICMP_NE)
                             .Case("<", CmpInst::ICMP_SLT)
                             .Case("<=", CmpInst::ICMP_SLE)
                             .Case(">", CmpInst::ICMP_SGT)
                             .Case(">=", CmpInst::ICMP_SGE)
                             .Default(std::nullopt);
  if (predicate)
    return builder.CreateICmp(*predicate, number(0), number(1));
  Value *result = builder.CreateBinOp(StringSwitch<Instruction::BinaryOps>(token)
                                          .Case("+", Instruction::Add)
                                          .Case("-", Instruction::Sub)
                                          .Case("*", Instruction::Mul)
                                          .Case("/", Instruction::SDiv)
                                          .Case("%", Instruction::SRem)
                                          .Case("<<", Instruction::Shl)
                                          .Case(">>", Instruction::AShr)
                                          .Case("&", Instruction::And)
                                          .Case("|", Instruction::Or)
                                          .Default(Instruction::Xor),
                                      number(0), number(1));
  if (isa<OverflowingBinaryOperator>(result) && isa<Instruction>(result))
    cast<Instruction>(result)->setHasNoSignedWrap();
  return result;
}

Value *emitAssumption(IRBuilderBase &builder, const Assumption &assumption,
                      function_ref<Value *(StringRef)> resolve) {
  Value *value = emit(builder, assumption.root, resolve);
  return value->getType()->isIntegerTy(1) ? value : builder.CreateIsNotNull(value);
}

} // namespace kernelc::cuda
