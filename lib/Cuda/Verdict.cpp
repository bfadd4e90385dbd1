#include "Verdict.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace kernelc::cuda {

Message makeDoubt(StringRef kernel, const Frame &place, const Twine &reason) {
  return {{("cannot prove '" + kernel + "': " + reason).str(), place},
          true,
          {},
          Tag::Unproved,
          reason.str()};
}

static bool isSameLine(const Frame &a, const Frame &b) {
  return a.line == b.line && a.file == b.file;
}

void Verdict::merge(const Verdict &other) {
  outcome = std::max(outcome, other.outcome);
  seconds += other.seconds;
  const size_t known = messages.size();
  for (const Message &message : other.messages)
    if (none_of(ArrayRef(messages).take_front(known), [&](const Message &each) {
          return isSameLine(each.place, message.place) && each.tag == message.tag;
        }))
      messages.push_back(message);
  for (const Remark &assumption : other.assumptions)
    if (none_of(assumptions, [&](const Remark &each) {
          return isSameLine(each.place, assumption.place) && each.text == assumption.text;
        }))
      assumptions.push_back(assumption);
}

namespace {

/// Both ends are one program, and a path may hold any bytes. So each value is its length and
/// itself.
class Wire {
public:
  std::string written;
  /// Null while writing.
  std::optional<StringRef> unread;

  template <typename... Values> void operator()(Values &...values) { (move(values), ...); }

private:
  void move(std::string &text) {
    size_t size = 0;
    if (!unread)
      written += std::to_string(text.size()) + ":" + text;
    else if (!unread->consumeInteger(10, size) && unread->consume_front(":"))
      text = std::exchange(*unread, unread->substr(size)).take_front(size);
  }
  template <typename Number>
    requires std::is_scalar_v<Number>
  void move(Number &number) {
    std::string text = std::to_string(static_cast<double>(number));
    move(text);
    number = static_cast<Number>(std::atof(text.c_str()));
  }
  template <typename Element> void move(std::vector<Element> &elements) {
    size_t size = elements.size();
    move(size);
    elements.resize(size);
    for (Element &element : elements)
      move(element);
  }
  void move(std::optional<Tag> &tag) {
    int number = tag ? static_cast<int>(*tag) : -1;
    move(number);
    tag = number < 0 ? std::nullopt : std::optional(static_cast<Tag>(number));
  }
  void move(Frame &frame) { (*this)(frame.file, frame.line, frame.column); }
  void move(Remark &remark) { (*this)(remark.text, remark.place); }
  void move(Message &message) {
    (*this)(message.text, message.place, message.isError, message.notes, message.tag,
            message.reason, message.concernsSharedMemory);
  }
  void move(Verdict &verdict) {
    (*this)(verdict.kernel, verdict.place, verdict.outcome, verdict.messages, verdict.assumptions,
            verdict.seconds, verdict.isPossible);
  }
  void move(FileReport &report) {
    (*this)(report.failure, report.messages, report.verdicts, report.usedAssumptions);
  }
};

} // namespace

std::string serialise(FileReport report) {
  Wire wire;
  wire(report);
  return wire.written;
}

FileReport deserialise(StringRef text) {
  Wire wire{"", text};
  FileReport report;
  wire(report);
  return report;
}

} // namespace kernelc::cuda
