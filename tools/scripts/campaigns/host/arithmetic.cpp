// Clang's undefined-behaviour sanitizer calls these from the oracle's kernels. Each does what
// docs/safety.md promises. After an overflow the kernel goes on with the wrapped value.
#include "machine.h"

using oracle::Fault;
using oracle::seen;

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void __ubsan_handle_add_overflow_minimal() { seen.overflowed = true; }
void __ubsan_handle_sub_overflow_minimal() { seen.overflowed = true; }
void __ubsan_handle_mul_overflow_minimal() { seen.overflowed = true; }
void __ubsan_handle_negate_overflow_minimal() { seen.overflowed = true; }
void __ubsan_handle_shift_out_of_bounds_minimal() { seen.unspecified = true; }
void __ubsan_handle_float_cast_overflow_minimal() { seen.unspecified = true; }
void __ubsan_handle_divrem_overflow_minimal() { oracle::stop(Fault::division); }
void __ubsan_handle_out_of_bounds_minimal() { oracle::stop(Fault::bounds); }
}
// NOLINTEND(readability-identifier-naming)
