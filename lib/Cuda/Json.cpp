#include "Json.h"

#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/thread.h"

using namespace llvm;

namespace kernelc::cuda {

/// Whether `value` nests deeper than `depth`.
static bool isDeeper(const json::Value &value, unsigned depth) {
  if (const json::Array *array = value.getAsArray())
    return depth == 0 ||
           any_of(*array, [&](const json::Value &each) { return isDeeper(each, depth - 1); });
  const json::Object *object = value.getAsObject();
  return object && (depth == 0 || any_of(*object, [&](const auto &member) {
                      return isDeeper(member.second, depth - 1);
                    }));
}

Expected<json::Value> readJson(StringRef path) {
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    return errorCodeToError(file.getError());
  StringRef text = (*file)->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  // The parser recurses once for each bracket, so it gets a stack that holds them all.
  constexpr size_t frameBytes = 512, maxBrackets = size_t{1} << 22, maxDepth = 64;
  const size_t brackets = text.count('[') + text.count('{');
  if (brackets > maxBrackets)
    return createStringError("it has more than " + Twine(maxBrackets) + " lists and objects");
  std::optional<Expected<json::Value>> root;
  thread(std::optional<unsigned>((brackets + 4096) * frameBytes), [&] {
    Expected<json::Value> parsed = json::parse(text);
    if (parsed && isDeeper(*parsed, maxDepth))
      root.emplace(createStringError("it nests too deeply"));
    else
      root.emplace(std::move(parsed));
  }).join();
  return std::move(*root);
}

} // namespace kernelc::cuda
