#include "Report.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;

namespace kernelc::cuda {

static std::string describeLine(const Frame &place) {
  return place.file + (place.line == 0 ? "" : ":" + std::to_string(place.line));
}

static void printRemark(raw_ostream &out, HighlightColor color, StringRef level,
                        const Remark &remark, Lines &lines) {
  const Frame &place = remark.place;
  if (!place.file.empty())
    WithColor(out, raw_ostream::SAVEDCOLOR, /*Bold=*/true)
        << describeLine(place) << (place.column == 0 ? "" : ":" + std::to_string(place.column))
        << ": ";
  WithColor(out, color) << level << ": ";
  out << remark.text << "\n";
  constexpr size_t maxShown = 240;
  std::string text = lines.get(place.file, place.line).str();
  if (text.empty() || text.size() > maxShown)
    return;
  std::replace_if(text.begin(), text.end(), [](unsigned char byte) { return byte < ' '; }, ' ');
  out << format_decimal(place.line, 5) << " | " << text << "\n";
  if (place.column != 0)
    WithColor(out.indent(6) << "| " << indent(lines.countCharactersBefore(place)),
              raw_ostream::GREEN, true)
        << "^\n";
}

void printMessage(raw_ostream &out, const Message &message, Lines &lines) {
  printRemark(out, message.isError ? HighlightColor::Error : HighlightColor::Warning,
              message.isError ? "error" : "warning",
              {message.tag ? appendTag(message.text, *message.tag) : message.text, message.place},
              lines);
  for (const Remark &note : message.notes)
    printRemark(out, HighlightColor::Note, "note", note, lines);
}

static void printAssumptions(raw_ostream &out, const Verdict &verdict) {
  if (verdict.assumptions.empty())
    return;
  out << describeLine(verdict.place) << ": of '" << verdict.kernel << "' it is assumed that\n";
  for (const Remark &assumption : verdict.assumptions)
    out << "  " << (assumption.place.line == 0 ? "" : describeLine(assumption.place) + ": ")
        << assumption.text << "\n";
}

/// A few words on why a kernel is not proved.
static std::string getReason(const Verdict &verdict) {
  for (const Message &message : verdict.messages) {
    if ((verdict.outcome != Outcome::Unproved && verdict.outcome != Outcome::PossiblyRacy) ||
        (!isDoubt(message.tag) && message.tag != Tag::Contract))
      continue;
    if (message.tag == Tag::Contract)
      return "no launch meets the preconditions";
    return message.reason.empty() ? message.text : message.reason;
  }
  return "";
}

static std::string countOf(size_t count, StringRef noun) {
  return (Twine(count) + " " + noun + (count == 1 ? "" : "s")).str();
}

static std::vector<const Verdict *> getVerdicts(ArrayRef<FileReport> reports) {
  std::vector<const Verdict *> verdicts;
  for (const FileReport &report : reports)
    append_range(verdicts, make_pointer_range(report.verdicts));
  return verdicts;
}

void printVerdicts(raw_ostream &out, ArrayRef<FileReport> reports) {
  const std::vector<const Verdict *> verdicts = getVerdicts(reports);
  constexpr size_t maxAligned = 48;
  size_t width = strlen("Kernel");
  for (const Verdict *verdict : verdicts) {
    printAssumptions(out, *verdict);
    width = std::max(width, std::min(verdict->kernel.size(), maxAligned));
  }
  if (!verdicts.empty())
    out << "Of every kernel it is assumed that index arithmetic does not wrap, and that each "
           "access stays inside its array.\n\nVerdict        Seconds  "
        << left_justify("Kernel", width) << "  Place\n";

  for (const Verdict *verdict : verdicts) {
    const auto outcome = static_cast<size_t>(verdict->outcome);
    const std::string reason = getReason(*verdict);

    out << left_justify(outcomeNames[outcome], 14) << format("%8.2f  ", verdict->seconds)
        << left_justify(verdict->kernel, width) << "  " << describeLine(verdict->place)
        << (reason.empty() ? "" : "  (" + reason + ")") << "\n";
  }
}

void printTotals(raw_ostream &out, ArrayRef<FileReport> reports) {
  const std::vector<const Verdict *> verdicts = getVerdicts(reports);
  std::array<size_t, outcomeNames.size()> counts{};
  size_t known = 0;
  for (const Verdict *verdict : verdicts) {
    ++counts[static_cast<size_t>(verdict->outcome)];
    known += count_if(verdict->messages, std::mem_fn(&Message::isKnown));
  }
  const size_t failed =
      count_if(reports, [](const FileReport &report) { return !report.failure.empty(); });
  out << countOf(verdicts.size(), "kernel") << " in " << countOf(reports.size() - failed, "file");
  ListSeparator separator;
  out << (verdicts.empty() ? "" : ": ");
  for (const auto [name, count] : zip(outcomeNames, counts))
    if (count > 0)
      out << separator << count << " " << name;
  if (known > 0)
    out << "; " << countOf(known, "message") << " in the baseline";
  out << (failed > 0 ? "; " + countOf(failed, "file") + " not checked" : "") << "\n";
}

} // namespace kernelc::cuda
