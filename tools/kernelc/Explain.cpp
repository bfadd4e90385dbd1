// `explain`: prints a section of docs/errors.md, whose examples the tests compile.
#include "Commands.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;

namespace kernelc {

constexpr unsigned char errorsPage[] = {
#include "ErrorsPage.inc"
};

/// By tag, the text under its heading. The first line sums it up.
static MapVector<StringRef, StringRef> findSections() {
  MapVector<StringRef, StringRef> sections;
  for (const StringRef section : drop_begin(split(toStringRef(ArrayRef(errorsPage)), "\n## "))) {
    auto [tag, text] = section.split('\n');
    sections[tag] = text.trim();
  }
  return sections;
}

static void printAsPlainText(StringRef markdown) {
  const Regex link(R"(\[([^]]*)\]\(([^)#]*)[^)]*\))");
  bool inCode = false;
  bool inComment = false;
  for (const StringRef line : split(markdown, '\n')) {
    if (inComment || line.starts_with("<!--")) {
      inComment = !line.ends_with("-->");
    } else if (line.starts_with("```")) {
      inCode = !inCode;
    } else if (inCode) {
      outs() << (line.empty() ? "" : "    ") << line << "\n";
    } else {
      std::string text = line.str();
      while (link.match(text))
        text = link.sub("\\1 (docs/\\2)", text);
      outs() << text << "\n";
    }
  }
}

Expected<int> explain(const Options &options) {
  const MapVector<StringRef, StringRef> sections = findSections();
  if (options.subject.empty()) {
    for (const auto &[tag, text] : sections)
      outs() << left_justify(tag, 17) << text.split('\n').first << "\n";
    return ExitFine;
  }
  StringRef name = StringRef(options.subject).trim("[]");
  name.consume_front("kc-");
  const std::string tag = "kc-" + name.str();
  if (!sections.contains(tag)) {
    WithColor::error(errs(), "kernelc")
        << "there is no tag '" << options.subject << "'; choose from "
        << join(make_first_range(sections), ", ") << "\n";
    return ExitUsage;
  }
  outs() << "[" << tag << "] ";
  printAsPlainText(sections.lookup(tag));
  return ExitFine;
}

} // namespace kernelc
