#include "LineProfile.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/Path.h"

#include <map>

using namespace llvm;

namespace kernelc {
namespace {

struct Line {
  StringRef text;
  /// How often a warp was found there, and how many instructions the warps executed there.
  double samples = 0, instructions = 0;
};

/// By file and number.
using Lines = std::map<std::pair<StringRef, unsigned>, Line>;

} // namespace

/// By kernel, over all its launches.
static MapVector<StringRef, Lines> readLines(StringRef csv) {
  MapVector<StringRef, Lines> kernels;
  StringRef file;
  StringRef kernel;
  SmallVector<StringRef> titles;
  for (StringRef row : split(csv, '\n')) {
    if (!row.consume_front("\"") || !row.consume_back("\""))
      continue;
    SmallVector<StringRef> fields;
    row.split(fields, "\",\"");
    unsigned number = 0;
    if (fields[0] == "File Path") {
      file = fields.back();
    } else if (fields[0] == "Function Name") {
      kernel = fields.back();
    } else if (fields[0] == "Line No") {
      titles = fields;
    } else if (to_integer(fields[0], number) &&
               fields.size() >= std::max<size_t>(titles.size(), 2)) {
      Line &line = kernels[kernel][{file, number}];
      line.text = fields[1].trim();
      // From the end, since the source may hold the separator.
      for (auto [title, field] : zip(reverse(titles), reverse(fields))) {
        double count = 0;
        if (title == "# Samples" && to_float(field, count))
          line.samples += count;
        else if (title == "Instructions Executed" && to_float(field, count))
          line.instructions += count;
      }
    }
  }
  return kernels;
}

void printLineProfile(StringRef csv, raw_ostream &out) {
  for (const auto &[kernel, lines] : readLines(csv)) {
    Line total;
    for (const Line &line : make_second_range(lines)) {
      total.samples += line.samples;
      total.instructions += line.instructions;
    }
    out << "\n"
        << kernel << "\n   Time  Instructions  Line (" << format("%.0f", total.samples)
        << " samples)\n";
    for (const auto &[place, line] : lines)
      if (line.samples > 0 || line.instructions > 0)
        out << format("%6.1f%% %12.1f%%  ", 100 * line.samples / std::max(total.samples, 1.0),
                      100 * line.instructions / std::max(total.instructions, 1.0))
            << sys::path::filename(place.first) << ":" << place.second << ": " << line.text << "\n";
  }
}

} // namespace kernelc
