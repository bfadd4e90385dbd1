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

StringSet<> findIdentifiers(StringRef path, const StringSet<> &identifiers) {
  StringSet<> found;
  const auto file = MemoryBuffer::getFile(path);
  if (!file || none_of(identifiers.keys(),
                       [&](StringRef each) { return (*file)->getBuffer().contains(each); }))
    return found;
  const std::string text = (*file)->getBuffer().str();
  for (const Token &token : splitTokens(text))
    if (identifiers.contains(token.spelling))
      found.insert(token.spelling);
  return found;
}

} // namespace kernelc::cuda
