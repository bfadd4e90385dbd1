#include "NvccSyntax.h"

#include "Tokens.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"

#include <map>

using namespace llvm;
namespace tok = clang::tok;

namespace kernelc::cuda {
namespace {

class Rewriter {
public:
  explicit Rewriter(const std::string &text) : text(text), tokens(splitTokens(text)) {}

  void joinChevrons(size_t at);
  void mendInlinePTX(size_t at);
  void dropStrayUnroll(size_t at);
  void skipConstructor(size_t name);
  std::string getResult() const;

  size_t size() const { return tokens.size(); }
  size_t getOffset(size_t at) const { return get(at).spelling.data() - text.data(); }

private:
  /// Beyond either end, the end of the file.
  const Token &get(size_t at) const { return tokens[std::min(at, tokens.size() - 1)]; }
  bool is(size_t at, tok::TokenKind kind) const { return get(at).kind == kind; }
  bool isAny(size_t at, std::initializer_list<StringRef> spellings) const {
    return is_contained(spellings, get(at).spelling);
  }
  /// What will stand in place of a token.
  std::string &edit(size_t at) { return edits.try_emplace(at, get(at).spelling).first->second; }

  StringRef text;
  std::vector<Token> tokens;
  std::map<size_t, std::string> edits;
};

} // namespace

std::string Rewriter::getResult() const {
  std::string result;
  size_t copied = 0;
  for (const auto &[at, replacement] : edits) {
    result += text.slice(copied, getOffset(at)).str() + replacement;
    copied = getOffset(at) + get(at).spelling.size();
  }
  return result + text.substr(copied).str();
}

/// nvcc takes `<< <` and `>> >`, as some editors leave a launch.
void Rewriter::joinChevrons(size_t at) {
  const bool isSplit = is(at, tok::lessless) && is(at + 1, tok::less);
  if ((!isSplit && !is(at, tok::lesslessless)) || isAny(at - 1, {"operator"}))
    return;
  if (isSplit) {
    edit(at) = "<<<";
    edit(at + 1) = "";
  }
  for (int depth = 0; !is(at, tok::eof) && !is(at, tok::semi); ++at) {
    depth += is(at, tok::l_paren) - is(at, tok::r_paren);
    if (depth == 0 && is(at, tok::greatergreatergreater) && is(at + 1, tok::l_paren))
      return;
    if (depth == 0 && is(at, tok::greatergreater) && is(at + 1, tok::greater) &&
        is(at + 2, tok::l_paren)) {
      edit(at) = "";
      edit(at + 1) = ">>>";
      return;
    }
  }
}

static std::string escapeRegisters(StringRef literal) {
  std::string escaped;
  bool isOpen = false;
  for (const char letter : literal) {
    if (isOpen && (isAlpha(letter) || letter == '_'))
      escaped += '%';
    isOpen = letter == '%' && !isOpen;
    escaped += letter;
  }
  return escaped;
}

/// In a statement with operands, nvcc takes `%laneid` where Clang wants two signs, and needs no
/// comma between two operands.
void Rewriter::mendInlinePTX(size_t at) {
  if (!isAny(at, {"asm", "__asm", "__asm__"}))
    return;
  while (is(at, tok::raw_identifier))
    ++at;
  if (!is(at, tok::l_paren))
    return;
  SmallVector<size_t> code;
  bool hasOperands = false;
  for (int depth = 1; depth > 0 && !is(++at, tok::eof);) {
    depth += is(at, tok::l_paren) - is(at, tok::r_paren);
    hasOperands |= depth == 1 && isAny(at, {":", "::"});
    if (!hasOperands && is(at, tok::string_literal))
      code.push_back(at);
    else if (hasOperands && depth == 1 && is(at, tok::r_paren) && is(at + 1, tok::string_literal))
      edit(at) += ",";
  }
  if (hasOperands)
    for (const size_t literal : code)
      edit(literal) = escapeRegisters(get(literal).spelling);
}

/// nvcc only warns of a `#pragma unroll` that no loop follows. No proof depends on the pragma.
void Rewriter::dropStrayUnroll(size_t at) {
  if (!is(at, tok::hash) || !isAny(at + 1, {"pragma"}) || !isAny(at + 2, {"unroll"}))
    return;
  size_t next = at + 3;
  while (!is(next, tok::eof) && !get(next).startsLine)
    ++next;
  if (!isAny(next, {"for", "while", "do"}))
    edit(at + 2) = "kernelc";
}

/// Clang can skip the constructor only of an array, so a single object becomes a reference into
/// one.
void Rewriter::skipConstructor(size_t name) {
  size_t start = name, end = name;
  while (start > 0 && !isAny(start - 1, {";", "{", "}"}))
    --start;
  while (!is(end, tok::eof) && !isAny(end, {";", "=", "{"}))
    ++end;
  auto findBefore = [&](StringRef word) {
    return *find_if(seq_inclusive(start, name),
                    [&](size_t at) { return at == name || isAny(at, {word}); });
  };
  // An initialiser is an error for nvcc too. One with an attribute has been here before.
  if (findBefore("__shared__") == name || !is(end, tok::semi) || is(name + 1, tok::l_paren) ||
      (is(name + 1, tok::l_square) && is(name + 2, tok::l_square)))
    return;
  if (findBefore("static") == name) {
    // Nothing may part an `alignas` from the start of the declaration but other attributes.
    size_t last = findBefore("__shared__");
    if (const size_t aligned = findBefore("alignas"); aligned > last && aligned < name)
      for (size_t at = aligned; at < name; ++at)
        last = is(at, tok::r_paren) ? at : last;
    edit(last) = get(last).spelling.str() + " static";
  }
  const std::string spelling = get(name).spelling.str();
  if (is(name + 1, tok::l_square)) {
    edit(name) += " [[clang::loader_uninitialized]] ";
  } else {
    edit(name) += "$ [[clang::loader_uninitialized]] [1]";
    edit(end) += " auto &" + spelling + " = *" + spelling + "$;";
  }
}

std::string rewriteNvccSyntax(const std::string &text) {
  Rewriter rewriter(text);
  for (const size_t at : seq(rewriter.size())) {
    rewriter.joinChevrons(at);
    rewriter.mendInlinePTX(at);
    rewriter.dropStrayUnroll(at);
  }
  return rewriter.getResult();
}

std::string skipSharedConstructors(const std::string &text, ArrayRef<size_t> offsets) {
  Rewriter rewriter(text);
  for (const size_t at : seq(rewriter.size()))
    if (is_contained(offsets, rewriter.getOffset(at)))
      rewriter.skipConstructor(at);
  return rewriter.getResult();
}

} // namespace kernelc::cuda
