#include "Sources.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace kernelc::cuda {

static constexpr StringLiteral byteOrderMark = "\xEF\xBB\xBF";

StringRef Lines::get(StringRef path, unsigned line) {
  auto [entry, isNew] = files.try_emplace(path);
  File &file = entry->second;
  if (isNew && sys::fs::is_regular_file(path))
    if (auto text = MemoryBuffer::getFile(path))
      (file.text = std::move(*text))->getBuffer().split(file.lines, '\n');
  StringRef text = line > 0 && line <= file.lines.size() ? file.lines[line - 1].rtrim('\r') : "";
  text.consume_front(byteOrderMark);
  return text;
}

size_t Lines::countCharactersBefore(const Frame &place) {
  const StringRef text = get(place.file, place.line);
  const File &file = files[place.file];
  const size_t skipped =
      place.line == 1 && file.text && file.text->getBuffer().starts_with(byteOrderMark) ? 4 : 1;
  return count_if(text.take_front(std::max<size_t>(place.column, skipped) - skipped),
                  [](char byte) { return (byte & 0xC0) != 0x80; });
}

/// Where the comment starts.
static size_t findIgnoring(StringRef line) {
  for (size_t at = line.find('/'); at != StringRef::npos; at = line.find('/', at + 1))
    if (StringRef rest = line.drop_front(at);
        (rest.consume_front("//") || rest.consume_front("/*")) &&
        rest.ltrim().starts_with("kernelc-ignore") && line.take_front(at).count('"') % 2 == 0)
      return at;
  return StringRef::npos;
}

bool Lines::isIgnored(const Frame &place) {
  return place.line > 0 && (findIgnoring(get(place.file, place.line)) != StringRef::npos ||
                            findIgnoring(get(place.file, place.line - 1).ltrim()) == 0);
}

bool Collector::isLibraryFile(StringRef file) {
  auto [entry, isNew] = libraryFiles.try_emplace(file);
  // A name that no file has comes from a #line directive.
  if (isNew)
    entry->second = sys::fs::exists(file) && none_of(userFiles, [&](StringRef own) {
                      return sys::fs::equivalent(own, file);
                    });
  return entry->second;
}

void Collector::addChain(std::vector<Remark> &remarks, const std::string &text,
                         const CallChain &chain) {
  const Frame *inner = nullptr;
  for (const Frame &frame : chain) {
    if (frame.function == entryFunctionName || isLibraryFile(frame.file))
      continue;
    if (!inner)
      remarks.push_back({text, frame});
    else if (frame.line != inner->line || frame.file != inner->file)
      remarks.push_back({"in '" + inner->function + "', called from here", frame});
    inner = &frame;
  }
  if (!inner)
    remarks.push_back({text, {}});
}

static Outcome getOutcome(std::optional<Tag> tag) {
  switch (tag.value_or(Tag::Unproved)) {
  case Tag::Race:
    return Outcome::Racy;
  case Tag::PossibleRace:
    return Outcome::PossiblyRacy;
  case Tag::Divergence:
    return Outcome::Divergent;
  case Tag::Alias:
    return Outcome::Aliased;
  case Tag::Bounds:
  case Tag::Contract:
    return Outcome::Faulty;
  default:
    return Outcome::Unproved;
  }
}

void Collector::report(const Diagnostic &diagnostic) {
  std::vector<Remark> remarks;
  addChain(remarks, diagnostic.message, diagnostic.where);
  if (diagnostic.severity == Diagnostic::Severity::Remark) {
    if (diagnostic.isAboutIgnoring)
      verdict.outcome = std::max(verdict.outcome, Outcome::Ignored);
    return verdict.merge({.kernel = "", .place = {}, .assumptions = {remarks[0]}});
  }
  for (const Diagnostic::Note &note : diagnostic.notes)
    addChain(remarks, note.message, note.where);
  Message message{remarks[0],
                  diagnostic.severity == Diagnostic::Severity::Error,
                  {remarks.begin() + 1, remarks.end()},
                  diagnostic.tag,
                  diagnostic.reason,
                  diagnostic.concernsSharedMemory};
  if (message.place.line == 0)
    message.place = verdict.place;
  if (message.tag == Tag::Unsupported) {
    std::vector<Remark> notes = std::move(message.notes);
    message = makeDoubt(verdict.kernel, message.place, message.text);
    message.notes = std::move(notes);
  }

  Outcome outcome = message.isError ? getOutcome(message.tag) : Outcome::Proved;
  if (any_of(diagnostic.where, [&](const Frame &frame) { return lines.isIgnored(frame); })) {
    verdict.assumptions.push_back({"what is ignored here is harmless", message.place});
    outcome = Outcome::Ignored;
  } else {
    verdict.messages.push_back(std::move(message));
  }
  verdict.outcome = std::max(verdict.outcome, outcome);
}

} // namespace kernelc::cuda
