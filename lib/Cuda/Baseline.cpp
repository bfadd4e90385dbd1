#include "Baseline.h"

#include "Json.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <filesystem>

using namespace llvm;

namespace kernelc::cuda {

static constexpr int64_t formatVersion = 1;

Expected<Baseline> Baseline::read(StringRef path, bool mustExist) {
  Baseline baseline;
  baseline.path = path;
  auto fail = [&](const Twine &why) {
    return createStringError("cannot read the baseline '" + path + "': " + why);
  };
  if (!sys::fs::exists(path))
    return mustExist
               ? Expected<Baseline>(fail("there is no such file; --update-baseline writes it"))
               : baseline;
  Expected<json::Value> root = readJson(path);
  if (!root)
    return fail(toString(root.takeError()));
  const json::Object *object = root->getAsObject();
  const std::optional<int64_t> version = object ? object->getInteger("version") : std::nullopt;
  if (version > formatVersion)
    return fail("it has version " + Twine(*version) + ", and needs a later kernelc");
  if (version != formatVersion || !object->getArray("findings"))
    return fail("it is no baseline");
  for (const auto [number, entry] : enumerate(*object->getArray("findings"))) {
    json::Path::Root errors;
    json::ObjectMapper mapper(entry, errors);
    Finding finding;
    uint64_t count = 1;
    if (!mapper || !mapper.map("file", finding.file) || !mapper.map("kernel", finding.kernel) ||
        !mapper.map("tag", finding.tag) || !mapper.map("code", finding.code) ||
        !mapper.mapOptional("count", count))
      return fail("finding " + Twine(number + 1) +
                  " needs a \"file\", a \"kernel\", a \"tag\" and its \"code\"");
    baseline.known[finding] += count;
  }
  return baseline;
}

std::string Baseline::makeRelative(StringRef file) const {
  std::error_code ignored;
  const std::filesystem::path folder = std::filesystem::absolute(path, ignored).parent_path();
  return toUTF8(std::filesystem::proximate(file.str(), folder, ignored).generic_string());
}

/// The instances of a template share their findings.
static std::string getName(const Verdict &verdict) {
  return toUTF8(StringRef(verdict.kernel).split('<').first);
}

void Baseline::noteChecked(const Verdict &verdict) {
  checked.emplace(makeRelative(verdict.place.file), getName(verdict));
}

bool Baseline::note(const Verdict &verdict, const Message &message, Lines &lines) {
  const Frame &place = message.place;
  std::string code = lines.get(place.file, place.line).split("//").first.str();
  erase_if(code, isSpace);
  const Finding finding{makeRelative(verdict.place.file), getName(verdict),
                        getSpelling(message.tag.value_or(Tag::Unproved)).str(), toUTF8(code)};
  auto &places = found[finding];
  const std::pair line(makeRelative(place.file), place.line);
  const size_t number = find(places, line) - places.begin();
  if (number == places.size())
    places.push_back(line);
  const auto entry = known.find(finding);
  return entry != known.end() && number < entry->second;
}

Error Baseline::write() const {
  std::map<Finding, size_t> all = known;
  std::erase_if(all, [&](const auto &entry) {
    return checked.contains({entry.first.file, entry.first.kernel});
  });
  for (const auto &[finding, places] : found)
    all[finding] = places.size();
  json::Array findings;
  for (const auto &[finding, count] : all)
    findings.push_back(json::Object{{"file", finding.file},
                                    {"kernel", finding.kernel},
                                    {"tag", finding.tag},
                                    {"code", finding.code},
                                    {"count", count}});
  return writeToOutput(path, [&](raw_ostream &out) {
    json::OStream(out, 2).value(
        json::Object{{"version", formatVersion}, {"findings", std::move(findings)}});
    out << "\n";
    return Error::success();
  });
}

} // namespace kernelc::cuda
