// LLVM calls a function that glibc has only from 2.36 on, and the wheel must run on 2.35.

#include <cstdint>

#include <sys/random.h>

extern "C" std::uint32_t arc4random() noexcept {
  std::uint32_t bits = 0;
  return getrandom(&bits, sizeof bits, 0) == sizeof bits ? bits : 0;
}
