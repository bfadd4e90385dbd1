#include "kernelc/Frontend/Diagnostics.h"

#include "clang/Basic/SourceManager.h"
#include "clang/Lex/Lexer.h"
#include "llvm/Support/Path.h"

using namespace clang;

namespace kernelc {

DiagnosticBuilder report(DiagnosticsEngine &engine, DiagnosticsEngine::Level level,
                         SourceLocation loc, const Twine &message) {
  DiagnosticBuilder builder = engine.Report(loc, engine.getCustomDiagID(level, "%0"));
  builder << message.str();
  return builder;
}

/// Debug information drops a leading "./".
static StringRef normalise(StringRef file) {
  return llvm::sys::path::remove_leading_dotslash(file);
}

ClangSources::ClangSources(const ASTContext &ast) : ast(ast) {
  const SourceManager &manager = ast.getSourceManager();
  for (const unsigned index : llvm::seq(manager.local_sloc_entry_size())) {
    const SrcMgr::SLocEntry &entry = manager.getLocalSLocEntry(index);
    if (!entry.isFile() || index == 0)
      continue;
    const StringRef name = normalise(entry.getFile().getName());
    files.try_emplace(name,
                      manager.getFileID(SourceLocation::getFromRawEncoding(entry.getOffset())));
    if (name.ends_with("kc/abi.h"))
      ownHeaders = name.drop_back(strlen("abi.h"));
  }
}

ClangSources::ClangSources(ASTContext &ast, llvm::StringSet<> libraryFiles)
    : ast(ast), loader(&ast.getSourceManager()), libraryFiles(std::move(libraryFiles)) {}

SourceLocation ClangSources::getLocation(const Frame &frame) const {
  const SourceManager &manager = ast.getSourceManager();
  FileID file = files.lookup(normalise(frame.file));
  if (file.isInvalid()) // It may come from a precompiled header.
    if (const OptionalFileEntryRef entry = manager.getFileManager().getOptionalFileRef(frame.file))
      file = loader ? loader->getOrCreateFileID(*entry, SrcMgr::C_User)
                    : manager.translateFile(*entry);
  if (file.isInvalid() || frame.line == 0)
    return {};
  const SourceLocation loc = manager.translateLineCol(file, frame.line, std::max(frame.column, 1U));
  // After a #line directive, the number is not that of a line in the file.
  return manager.getPresumedLineNumber(loc) == frame.line ? loc : SourceLocation();
}

bool ClangSources::isLibraryFile(StringRef file) {
  if (loader)
    return libraryFiles.contains(file);
  const SourceLocation start = getLocation({file.str(), 1, 1, ""});
  if (start.isInvalid())
    return false;
  const SourceManager &manager = ast.getSourceManager();
  return (!ownHeaders.empty() && normalise(file).starts_with(ownHeaders)) ||
         manager.isInSystemHeader(manager.getLocForEndOfFile(manager.getFileID(start)));
}

std::string ClangSources::getCallArguments(const Frame &place) {
  const SourceManager &manager = ast.getSourceManager();
  SourceLocation loc = getLocation(place);
  std::string text;
  int depth = 0;
  while (loc.isValid()) {
    const std::optional<Token> token = Lexer::findNextToken(loc, manager, ast.getLangOpts());
    if (!token || token->is(tok::eof) || (depth == 0 && token->is(tok::semi)))
      return "";
    if (token->is(tok::r_paren) && --depth == 0)
      break;
    if (depth > 0) {
      if (!text.empty() &&
          token->getLocation() != Lexer::getLocForEndOfToken(loc, 0, manager, ast.getLangOpts()))
        text += ' ';
      text += Lexer::getSpelling(*token, manager, ast.getLangOpts());
    }
    depth += token->is(tok::l_paren) ? 1 : 0;
    loc = token->getLocation();
  }
  return text;
}

size_t ClangSources::getBlamedFrame(const CallChain &chain) {
  const auto *frame =
      llvm::find_if(chain, [&](const Frame &each) { return !isLibraryFile(each.file); });
  return frame == chain.end() ? 0 : frame - chain.begin();
}

void ClangSources::reportAt(DiagnosticsEngine::Level level, const Frame &frame,
                            const Twine &message) {
  const SourceLocation loc = getLocation(frame);
  const std::string place =
      loc.isValid() || frame.line == 0 ? "" : frame.file + ":" + std::to_string(frame.line) + ": ";
  kernelc::report(ast.getDiagnostics(), level, loc, place + message);
}

/// A function that calls itself may fill many frames.
static bool isSamePlace(const Frame &a, const Frame &b) {
  return std::tie(a.line, a.column, a.file) == std::tie(b.line, b.column, b.file);
}

void ClangSources::reportChain(DiagnosticsEngine::Level level, const CallChain &chain,
                               StringRef message) {
  if (chain.empty())
    return reportAt(level, {}, message);
  const size_t blamed = getBlamedFrame(chain);
  reportAt(level, chain[blamed], message);
  for (size_t caller = blamed + 1; caller < chain.size(); ++caller)
    if (!isLibraryFile(chain[caller].file) && !isSamePlace(chain[caller], chain[caller - 1]))
      reportAt(DiagnosticsEngine::Note, chain[caller],
               "in '" + chain[caller - 1].function + "', called from here");
}

void ClangSources::report(const Diagnostic &diagnostic) {
  const std::string message =
      diagnostic.tag ? appendTag(diagnostic.message, *diagnostic.tag) : diagnostic.message;
  std::string key = message;
  if (!diagnostic.where.empty()) {
    const Frame &frame = diagnostic.where[getBlamedFrame(diagnostic.where)];
    key += frame.file + ":" + std::to_string(frame.line) + ":" + std::to_string(frame.column);
  }
  if (!reported.insert(key).second)
    return;
  constexpr DiagnosticsEngine::Level levels[] = {
      DiagnosticsEngine::Error, DiagnosticsEngine::Warning, DiagnosticsEngine::Remark};
  reportChain(levels[static_cast<size_t>(diagnostic.severity)], diagnostic.where, message);
  for (const Diagnostic::Note &note : diagnostic.notes)
    reportChain(DiagnosticsEngine::Note, note.where, note.message);
}

} // namespace kernelc
