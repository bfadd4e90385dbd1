// What the checks found, as it passes from process to process.
#pragma once

#include "kernelc/Support/Diagnostic.h"

#include <array>

namespace kernelc::cuda {

/// From best to worst.
enum class Outcome : std::uint8_t {
  Proved,
  Ignored,
  Unproved,
  PossiblyRacy,
  Faulty,
  Aliased,
  Divergent,
  Racy
};
inline constexpr std::array<llvm::StringLiteral, 8> outcomeNames{
    "proved", "ignored", "unproved", "possibly racy", "faulty", "aliased", "divergent", "racy"};

/// A text at one place, which has no line if there is none.
struct Remark {
  std::string text;
  Frame place;
};

struct Message : Remark {
  bool isError = true;
  std::vector<Remark> notes = {};
  /// Not part of `text`. A warning about a whole file has none.
  std::optional<Tag> tag = {};
  /// For `Tag::Unproved`: why, in a few words.
  std::string reason = {};
  bool concernsSharedMemory = false;
  /// Whether the baseline has it, so that it is not shown.
  bool isKnown = false;
};

/// Whether a message with this tag is no finding, but says that there is no proof.
inline bool isDoubt(std::optional<Tag> tag) {
  return tag == Tag::Unproved || tag == Tag::PossibleRace;
}

/// A [kc-unproved] about a whole kernel.
Message makeDoubt(llvm::StringRef kernel, const Frame &place, const llvm::Twine &reason);

struct Verdict {
  std::string kernel;
  Frame place;
  Outcome outcome = Outcome::Proved;
  std::vector<Message> messages = {};
  std::vector<Remark> assumptions = {};
  double seconds = 0;
  /// For one launch: whether it can meet the preconditions.
  bool isPossible = true;

  /// Adds what another launch of the kernel showed.
  void merge(const Verdict &other);
};

struct FileReport {
  /// Why the file could not be checked, if so.
  std::string failure;
  /// About the file as a whole.
  std::vector<Message> messages;
  std::vector<Verdict> verdicts;
  /// The texts of the assumptions that applied to some kernel.
  std::vector<std::string> usedAssumptions;
};

std::string serialise(FileReport report);
FileReport deserialise(llvm::StringRef text);

} // namespace kernelc::cuda
