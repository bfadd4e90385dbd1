// How the host API reports failure.
#pragma once

#include <cstdint>
#include <exception>

namespace kc {

enum class Errc : std::uint8_t {
  /// An output overlaps another argument or itself.
  alias = 1,
  /// A call breaks the kernel's contract, the device's limits or the rules of the API.
  contract,
  /// An index, a pointer or a view left its tensor or array, or index arithmetic overflowed.
  bounds,
  /// Something was used after it was given away or freed.
  moved,
  out_of_memory,
  /// The device is missing or has failed, or a tensor belongs to another one.
  device,
  /// A kernel threw, failed an `assert`, or did not bring every thread to a barrier.
  trap,
  /// The sanitizer saw a data race.
  race,
  /// The sanitizer saw a read of shared memory that nothing had written.
  unwritten,
  /// A kernel could not be compiled while the program ran, and is not in the cache.
  compile
};

class Error : public std::exception {
public:
  Error(Errc code, const char *message);
  Error(const Error &other) noexcept;
  Error &operator=(const Error &other) noexcept;
  ~Error() override;

  Errc code() const noexcept { return code_; }
  const char *what() const noexcept override;

private:
  // Not a std::runtime_error, whose <string> would slow the compilation of every kernel.
  struct Message;

  Errc code_;
  Message *message_;
};

namespace detail {

/// Throws from the library, so that the headers compile without exceptions.
[[noreturn]] [[gnu::cold, gnu::format(printf, 2, 3)]] void fail(Errc code, const char *format, ...);

} // namespace detail
} // namespace kc
