#include "Json.h"
#include "Report.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace llvm;

namespace kernelc::cuda {

static constexpr std::pair<Tag, StringLiteral> rules[] = {
    {Tag::Race, "Two threads touch the same bytes, one writes, and nothing orders them."},
    {Tag::PossibleRace, "A race whose witness rests on a lost host value or a negative size."},
    {Tag::Bounds, "In every launch, a thread leaves a shared array or an index overflows."},
    {Tag::Divergence, "Only some of the threads reach a barrier or a warp collective."},
    {Tag::Alias, "One pointer is passed as two parameters, one written and one __restrict__."},
    {Tag::SameValue, "Several threads store the same value in one place."},
    {Tag::Unproved, "There is neither a proof nor a witness."},
    {Tag::Contract, "No launch can meet the preconditions, or each breaks an assumption."}};

static json::Object makeText(StringRef text) { return json::Object{{"text", toUTF8(text)}}; }

static std::string makeURI(StringRef path) {
  std::string uri = path.starts_with("/") ? "file://" : "";
  for (const char byte : path)
    uri += isAlnum(byte) || StringRef("/-._~").contains(byte) ? std::string(1, byte)
                                                              : "%" + toHex(StringRef(&byte, 1));
  return uri;
}

static json::Object makeLocation(const Frame &place, Lines &lines) {
  json::Object physical{{"artifactLocation", json::Object{{"uri", makeURI(place.file)}}}};
  if (place.line != 0)
    physical["region"] = json::Object{{"startLine", place.line},
                                      {"startColumn", lines.countCharactersBefore(place) + 1}};
  return json::Object{{"physicalLocation", std::move(physical)}};
}

static json::Object makeResult(const Message &message, StringRef kernel, Lines &lines) {
  std::string text = message.text;
  json::Array related;
  for (const Remark &note : message.notes) {
    if (note.place.line == 0) {
      text += "\n" + note.text;
      continue;
    }
    json::Object location = makeLocation(note.place, lines);
    location["id"] = related.size();
    location["message"] = makeText(note.text);
    related.push_back(std::move(location));
  }
  return json::Object{{"ruleId", message.tag ? getSpelling(*message.tag).str() : ""},
                      {"level", message.isError ? "error" : "warning"},
                      {"baselineState", message.isKnown ? "unchanged" : "new"},
                      {"message", makeText(text)},
                      {"locations", json::Array{makeLocation(message.place, lines)}},
                      {"relatedLocations", std::move(related)},
                      {"properties", json::Object{{"kernel", toUTF8(kernel)}}}};
}

static json::Object describeKernel(const Verdict &verdict) {
  json::Array assumptions;
  for (const Remark &assumption : verdict.assumptions)
    assumptions.push_back(toUTF8(
        (assumption.place.line == 0 ? "" : "line " + std::to_string(assumption.place.line) + ": ") +
        assumption.text));
  return json::Object{{"name", toUTF8(verdict.kernel)},
                      {"uri", makeURI(verdict.place.file)},
                      {"line", verdict.place.line},
                      {"verdict", outcomeNames[static_cast<size_t>(verdict.outcome)]},
                      {"seconds", verdict.seconds},
                      {"assumptions", std::move(assumptions)}};
}

void printSarif(raw_ostream &out, ArrayRef<Unit> units, ArrayRef<FileReport> reports) {
  Lines lines;
  json::Array described, results, kernels, notifications;
  bool isComplete = true;
  for (const auto &[tag, meaning] : rules)
    described.push_back(
        json::Object{{"id", getSpelling(tag)}, {"shortDescription", makeText(meaning)}});
  for (const auto [unit, report] : zip(units, reports)) {
    auto notify = [&](StringRef level, StringRef text) {
      notifications.push_back(
          json::Object{{"level", level},
                       {"message", makeText(text)},
                       {"locations", json::Array{makeLocation({unit.path, 0, 0, ""}, lines)}}});
    };
    isComplete &= report.failure.empty();
    if (!report.failure.empty())
      notify("error", report.failure);
    for (const Message &message : report.messages)
      notify("warning", message.text);
    for (const Verdict &verdict : report.verdicts) {
      kernels.push_back(describeKernel(verdict));
      for (const Message &message : verdict.messages)
        results.push_back(makeResult(message, verdict.kernel, lines));
    }
  }
  json::Object run{
      {"tool", json::Object{{"driver",
                             json::Object{{"name", "kernelc"}, {"rules", std::move(described)}}}}},
      {"columnKind", "unicodeCodePoints"},
      {"invocations",
       json::Array{json::Object{{"executionSuccessful", isComplete},
                                {"toolExecutionNotifications", std::move(notifications)}}}},
      {"results", std::move(results)},
      {"properties", json::Object{{"version", 1}, {"kernels", std::move(kernels)}}}};
  json::OStream(out, 2).value(
      json::Object{{"version", "2.1.0"}, {"runs", json::Array{std::move(run)}}});
  out << "\n";
}

} // namespace kernelc::cuda
