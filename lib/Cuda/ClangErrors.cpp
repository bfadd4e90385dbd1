#include "ClangErrors.h"

#include "clang/Basic/DiagnosticLex.h"
#include "clang/Basic/DiagnosticSema.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/JSON.h"

using namespace llvm;

namespace kernelc::cuda {

size_t ClangError::findOffset(StringRef text) const {
  size_t offset = 0;
  for (int64_t passed = 1; passed < line && offset < text.size(); ++passed)
    offset = std::min(text.find('\n', offset), text.size()) + 1;
  for (int64_t passed = 1; passed < column && offset < text.size(); ++passed)
    offset += getNumBytesForUTF8(text[offset]);
  return offset;
}

static ClangError::Kind getKind(StringRef rule) {
  unsigned number = 0;
  switch (to_integer(rule, number) ? number : 0) {
  case clang::diag::err_shared_var_init:
    return ClangError::Kind::SharedInitialiser;
  case clang::diag::err_cuda_device_kernel_launch_require_rdc:
    return ClangError::Kind::NeedsRelocatableCode;
  case clang::diag::err_pp_hash_error:
    return ClangError::Kind::ErrorDirective;
  default:
    return ClangError::Kind::Other;
  }
}

static std::string decodePath(StringRef uri) {
  std::string path, byte;
  for (uri.consume_front("file://"); !uri.empty();) {
    const bool isEncoded = uri.front() == '%' && tryGetFromHex(uri.substr(1, 2), byte);
    path += isEncoded ? byte : uri.take_front().str();
    uri = uri.substr(isEncoded ? 3 : 1);
  }
  return path;
}

/// The value at the end of `keys`, or null. Of a list on the way, the first element is taken.
static const json::Value &follow(const json::Value &start, ArrayRef<StringRef> keys) {
  static const json::Value null = nullptr;
  if (keys.empty())
    return start;
  if (const json::Array *list = start.getAsArray())
    return list->empty() ? null : follow(list->front(), keys);
  const json::Value *member = start.getAsObject() ? start.getAsObject()->get(keys[0]) : nullptr;
  return member ? follow(*member, keys.drop_front()) : null;
}

std::vector<ClangError> readClangErrors(StringRef output) {
  std::vector<ClangError> errors;
  // The log is one line, among the driver's own.
  for (const StringRef line : split(output, '\n')) {
    const json::Value log = expectedToOptional(json::parse(line)).value_or(nullptr);
    const json::Array *results = follow(log, {"runs", "results"}).getAsArray();
    if (!results)
      continue;
    for (const json::Value &result : *results) {
      const json::Value &place = follow(result, {"locations", "physicalLocation"});
      if (follow(result, {"level"}) == "error")
        errors.push_back(
            {getKind(follow(result, {"ruleId"}).getAsString().value_or("")),
             decodePath(follow(place, {"artifactLocation", "uri"}).getAsString().value_or("")),
             follow(place, {"region", "startLine"}).getAsInteger().value_or(0),
             follow(place, {"region", "startColumn"}).getAsInteger().value_or(0)});
    }
  }
  return errors;
}

} // namespace kernelc::cuda
