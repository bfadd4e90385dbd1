#include "Patches.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace kernelc::cuda {

/// nvcc takes `%laneid` or `%p` in inline PTX, where Clang wants two signs. Mends the strings from
/// the `asm` before `at` to their end.
static std::string escapeRegisters(StringRef text, size_t at) {
  const size_t start = text.take_front(at + sizeof "__asm").rfind("asm");
  if (start == StringRef::npos)
    return text.str();
  std::string escaped = text.take_front(start).str();
  bool isQuoted = false;
  size_t next = start;
  for (; next + 1 < text.size() && (isQuoted || !StringRef(":;").contains(text[next])); ++next) {
    isQuoted ^= text[next] == '"';
    if (isQuoted && (text[next] == '\\' || text.substr(next).starts_with("%%")))
      escaped += text[next++];
    else if (isQuoted && text[next] == '%' && (isAlpha(text[next + 1]) || text[next + 1] == '_'))
      escaped += '%';
    escaped += text[next];
  }
  return escaped + text.substr(next).str();
}

/// nvcc only warns of a `#pragma unroll` that no loop follows.
static std::string dropPragma(StringRef text, size_t at) {
  const StringRef before = text.take_front(at).rtrim();
  const size_t line = before.rfind('\n') + 1;
  const bool isUnroll =
      before.substr(line).ltrim().starts_with("#") && before.substr(line).contains("unroll");
  return (text.take_front(line) + (isUnroll ? "//" : "") + text.substr(line)).str();
}

/// nvcc skips the constructor of a `__shared__` object. Clang can be told to, but only for an
/// array, so a single object becomes a reference into one. Its name starts at `at`.
static std::string skipConstructor(StringRef text, size_t at) {
  const StringRef name =
      text.substr(at).take_while([](char letter) { return isAlnum(letter) || letter == '_'; });
  const size_t keyword = text.take_front(at).rfind("__shared__"), end = text.find(';', at);
  const StringRef after = text.slice(at + name.size(), end);
  if (name.empty() || keyword == StringRef::npos || end == StringRef::npos ||
      text.slice(keyword, at).contains(';') || after.ltrim().starts_with("[[") ||
      after.ltrim().starts_with("(") || after.find_first_of("={") != StringRef::npos)
    return text.str();
  const StringRef statement = text.slice(text.take_front(keyword).find_last_of(";{}\n") + 1, at);
  const bool isArray = after.ltrim().starts_with("[");
  const std::string array = (name + (isArray ? "" : "$")).str();
  // Nothing may part an `alignas` from the start of the declaration but other attributes.
  const size_t aligned = text.slice(keyword, at).find("alignas(");
  const size_t type = aligned == StringRef::npos ? keyword : text.take_front(at).rfind(')') + 1;
  return (text.take_front(type) + (statement.contains("static ") ? "" : " static ") +
          text.slice(type, at) + array + " [[clang::loader_uninitialized]] " +
          (isArray ? "" : "[1]") + after + ";" +
          (isArray ? "" : " auto &" + name.str() + " = *" + array + ";") + text.substr(end + 1))
      .str();
}

/// nvcc needs no comma between two operands of inline PTX. The second starts at `at`.
static std::string addComma(StringRef text, size_t at) {
  const StringRef before = text.take_front(at), constraint = text.substr(at + 1).split('"').first;
  const bool isOperand = before.rtrim().ends_with(")") && text.substr(at).starts_with("\"") &&
                         constraint.ltrim("=+").size() == 1;
  return (before + (isOperand ? "," : "") + text.substr(at)).str();
}

/// nvcc takes `<< <` and `>> >`, as some editors leave a launch. The third `<` is at `at`.
static std::string joinChevrons(StringRef text, size_t at) {
  const StringRef before = text.take_front(at).rtrim(" \t");
  if (!before.ends_with("<<") || !text.substr(at).starts_with("<"))
    return text.str();
  std::string joined = text.str();
  std::swap(joined[before.size()], joined[at]);
  for (size_t end = text.find(">>", at); end < text.find(';', at); end = text.find(">>", end + 1)) {
    const size_t third = text.find_first_not_of(" \t", end + 2);
    if (third != StringRef::npos && text[third] == '>' &&
        text.substr(third + 1).ltrim().starts_with("(")) {
      std::swap(joined[end + 2], joined[third]);
      break;
    }
  }
  return joined;
}

using Patch = std::string (*)(StringRef text, size_t at);

static Patch findPatch(StringRef complaint) {
  if (complaint.starts_with("invalid ") &&
      (complaint.contains("% escape") || complaint.contains("operand")))
    return escapeRegisters;
  if (complaint.starts_with("initialization is not supported for __shared__"))
    return skipConstructor;
  if (complaint.starts_with("expected a for, while, or do-while loop to follow '#pragma unroll"))
    return dropPragma;
  if (complaint == "expected expression")
    return joinChevrons;
  return complaint == "expected ')'" ? addComma : nullptr;
}

/// Lines and columns count from 1.
static size_t findPlace(StringRef text, size_t line, size_t column) {
  size_t start = 0;
  for (; line > 1 && start < text.size(); --line)
    start = std::min(text.find('\n', start), text.size()) + 1;
  return start + column - 1;
}

bool patchErrors(StringRef messages, StringMap<std::string> &texts) {
  StringMap<size_t> patchedFrom;
  const SmallVector<StringRef> lines(split(messages, '\n'));
  // From the end, so that the places of the other errors stay where they are.
  for (const StringRef message : reverse(lines)) {
    const auto [place, complaint] = message.split(": error: ");
    const Patch patch = findPatch(complaint);
    const StringRef path = place.rsplit(':').first.rsplit(':').first;
    size_t line = 0, column = 0;
    if (!patch || !to_integer(place.rsplit(':').first.rsplit(':').second, line) ||
        !to_integer(place.rsplit(':').second, column))
      continue;
    if (!texts.contains(path)) {
      auto file = MemoryBuffer::getFile(path);
      if (!file)
        continue;
      texts[path] = (*file)->getBuffer();
    }
    std::string &text = texts[path];
    // One change to a line at a time, since it moves what follows there.
    if (const auto last = patchedFrom.find(path); last != patchedFrom.end() && last->second <= line)
      continue;
    std::string patched = patch(text, findPlace(text, line, column));
    if (patched == text)
      continue;
    text = std::move(patched);
    patchedFrom[path] =
        patch == skipConstructor || patch == addComma || patch == joinChevrons ? line : 0;
  }
  return !patchedFrom.empty();
}

} // namespace kernelc::cuda
