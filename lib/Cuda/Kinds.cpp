#include "Kinds.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace kernelc::cuda {

static constexpr StringLiteral sharedRace = "shared-race", globalRace = "global-race";

static StringRef getKind(Tag tag) { return getSpelling(tag).drop_front(strlen("kc-")); }

Error parseKinds(StringRef list, StringSet<> &kinds) {
  SmallVector<StringRef> known{sharedRace, globalRace};
  for (const Tag tag : {Tag::Race, Tag::PossibleRace, Tag::Divergence, Tag::Alias, Tag::Bounds,
                        Tag::Contract, Tag::Unproved})
    known.push_back(getKind(tag));
  SmallVector<StringRef> words;
  list.split(words, ',');
  for (StringRef word : words) {
    word = word.trim();
    word.consume_front("kc-");
    if (!is_contained(known, word))
      return createStringError("there is no kind '" + word + "'; choose from " + join(known, ", "));
    kinds.insert(word);
  }
  return Error::success();
}

bool isOfKind(const Message &message, const StringSet<> &kinds) {
  return kinds.contains(getKind(message.tag.value_or(Tag::Unproved))) ||
         (message.tag == Tag::Race &&
          kinds.contains(message.concernsSharedMemory ? sharedRace : globalRace));
}

} // namespace kernelc::cuda
