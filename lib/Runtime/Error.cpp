#include <kc/host/error.h>

#include <atomic>
#include <string>
#include <utility>

namespace kc {

/// Shared, because copying an exception must not throw.
struct Error::Message {
  std::string text;
  std::atomic<int> owners = 1;
};

Error::Error(Errc code, const char *message) : code_(code), message_(new Message{message}) {}

Error::Error(const Error &other) noexcept
    : std::exception(other), code_(other.code_), message_(other.message_) {
  ++message_->owners;
}

Error &Error::operator=(const Error &other) noexcept {
  if (this != &other) {
    Error copy(other);
    code_ = copy.code_;
    std::swap(message_, copy.message_);
  }
  return *this;
}

Error::~Error() {
  if (--message_->owners == 0)
    delete message_;
}

const char *Error::what() const noexcept { return message_->text.c_str(); }

} // namespace kc
