#include "Tokens.h"

#include "clang/Lex/Lexer.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace kernelc::cuda {

std::vector<Token> splitTokens(const std::string &text) {
  clang::LangOptions language;
  language.CPlusPlus = language.CPlusPlus11 = language.CPlusPlus14 = language.CUDA = true;
  language.LineComment = language.RawStringLiterals = true;
  clang::Lexer lexer({}, language, text.c_str(), text.c_str(), text.c_str() + text.size());
  std::vector<Token> tokens;
  while (tokens.empty() || tokens.back().kind != clang::tok::eof) {
    clang::Token token;
    lexer.LexFromRawLexer(token);
    tokens.push_back({token.getKind(),
                      {lexer.getBufferLocation() - token.getLength(), token.getLength()},
                      token.isAtStartOfLine()});
  }
  return tokens;
}

/// Empty if the file cannot have any of `identifiers`, as most have not.
static std::string readIfRelevant(StringRef path, const StringSet<> &identifiers) {
  const auto file = MemoryBuffer::getFile(path);
  const StringRef text = file ? (*file)->getBuffer() : "";
  return any_of(identifiers.keys(), [&](StringRef each) { return text.contains(each); })
             ? text.str()
             : "";
}

StringSet<> findIdentifiers(StringRef path, const StringSet<> &identifiers) {
  StringSet<> found;
  const std::string text = readIfRelevant(path, identifiers);
  for (const Token &token : splitTokens(text))
    if (identifiers.contains(token.spelling))
      found.insert(token.spelling);
  return found;
}

StringSet<> findStrings(StringRef path, const StringSet<> &texts) {
  StringSet<> found;
  const std::string text = readIfRelevant(path, texts);
  for (const Token &token : splitTokens(text))
    if (token.kind == clang::tok::string_literal && texts.contains(token.spelling.trim('"')))
      found.insert(token.spelling.trim('"'));
  return found;
}

bool mayDefine(StringRef path, StringRef identifier) {
  const std::string text = readIfRelevant(path, {identifier});
  const std::vector<Token> tokens = splitTokens(text);
  for (ArrayRef<Token> rest = tokens; !rest.empty();) {
    if (rest.consume_front().spelling != identifier)
      continue;
    const ArrayRef<Token> end =
        rest.drop_until([](const Token &token) { return token.kind == clang::tok::r_paren; });
    if (end.size() > 1 && end[1].kind == clang::tok::l_brace)
      return true;
  }
  return false;
}

} // namespace kernelc::cuda
