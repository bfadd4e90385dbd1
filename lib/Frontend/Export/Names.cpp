#include "Names.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/DeclTemplate.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/UnicodeCharRanges.h"

using namespace clang;
namespace json = llvm::json;

namespace kernelc {

/// Both languages take Unicode's identifiers. Clang adds the dollar sign and mathematical notation.
static bool isClangExtension(llvm::UTF32 character) {
  static constexpr llvm::sys::UnicodeCharRange ranges[] = {
      {'$', '$'},         {0xB2, 0xB3},       {0xB9, 0xB9},       {0x2070, 0x2070},
      {0x2074, 0x207E},   {0x2080, 0x208E},   {0x2202, 0x2202},   {0x2207, 0x2207},
      {0x221E, 0x221E},   {0x1D6C1, 0x1D6C1}, {0x1D6DB, 0x1D6DB}, {0x1D6FB, 0x1D6FB},
      {0x1D715, 0x1D715}, {0x1D735, 0x1D735}, {0x1D74F, 0x1D74F}, {0x1D76F, 0x1D76F},
      {0x1D789, 0x1D789}, {0x1D7A9, 0x1D7A9}, {0x1D7C3, 0x1D7C3}};
  return llvm::sys::UnicodeCharSet(ranges).contains(character);
}

/// `in` becomes `in_`, and `a$b` becomes `a_24_b`.
static std::string toIdentifier(StringRef name) {
  // The stubs take the last three for themselves.
  static constexpr StringRef reserved[] = {
      "False",  "None",  "True",      "as",     "assert",   "async",       "await",
      "def",    "del",   "elif",      "except", "finally",  "from",        "global",
      "import", "in",    "is",        "lambda", "nonlocal", "pass",        "raise",
      "with",   "yield", "__debug__", "_kc",    "_shape",   "staticmethod"};
  if (llvm::is_contained(reserved, name))
    return name.str() + "_";
  std::string identifier;
  while (!name.empty()) {
    const StringRef bytes = name.take_front(llvm::getNumBytesForUTF8(name.front()));
    const llvm::UTF8 *start = bytes.bytes_begin();
    llvm::UTF32 character = 0;
    llvm::convertUTF8Sequence(&start, bytes.bytes_end(), &character, llvm::strictConversion);
    identifier +=
        isClangExtension(character) ? "_" + llvm::utohexstr(character) + "_" : bytes.str();
    name = name.drop_front(bytes.size());
  }
  return identifier;
}

static SmallVector<const NamedDecl *> getScopes(const NamedDecl &decl) {
  SmallVector<const NamedDecl *> path{&decl};
  for (const DeclContext *scope = decl.getDeclContext(); scope; scope = scope->getParent()) {
    if (isa<ClassTemplateSpecializationDecl>(scope) || scope->isFunctionOrMethod())
      return {};
    const auto *named = dyn_cast<NamedDecl>(scope);
    if (named && named->getIdentifier() && !scope->isInlineNamespace())
      path.insert(path.begin(), named);
  }
  return path;
}

json::Array getPath(const NamedDecl &decl) {
  json::Array path;
  for (const NamedDecl *step : getScopes(decl))
    path.push_back(step->getNameAsString());
  return path;
}

json::Array getPythonPath(const NamedDecl &decl) {
  json::Array path;
  for (const NamedDecl *step : getScopes(decl)) {
    const std::string own = step->getNameAsString();
    const DeclContext *scope = step->getDeclContext()->getRedeclContext();
    std::string name = toIdentifier(own);
    while (name != own && !scope->lookup(&decl.getASTContext().Idents.get(name)).empty())
      name += '_';
    path.push_back(std::move(name));
  }
  return path;
}

void renameForPython(json::Array &siblings) {
  llvm::StringMap<unsigned> counts, seen;
  for (const json::Value &sibling : siblings)
    ++counts[*sibling.getAsObject()->getString("name")];
  llvm::StringSet<> taken(llvm::from_range, counts.keys());
  for (auto [position, sibling] : llvm::enumerate(siblings)) {
    json::Value &field = (*sibling.getAsObject())["name"];
    const std::string own = field.getAsString()->str();
    // A pack's members share a name, and so may a base's field and a derived class's.
    std::string name = toIdentifier(own.empty()        ? "_" + std::to_string(position + 1)
                                    : counts[own] == 1 ? own
                                                       : own + "_" + std::to_string(seen[own]++));
    while (name != own && !taken.insert(name).second)
      name += '_';
    field = std::move(name);
  }
}

} // namespace kernelc
