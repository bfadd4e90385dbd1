// Pieces of error messages.
#pragma once

#include <kc/abi.h>
#include <kc/host/error.h>
#include <kc/host/view.h>

#include <string>

namespace kc::detail {

/// Ends the message of a failure that the prover had ruled out.
inline constexpr const char *our_fault = "; kernelc is at fault; please report this";

[[gnu::format(printf, 1, 2)]] std::string text(const char *format, ...);

/// "[3, 4]"
std::string list_text(const Index *values, int count);
std::string extents_text(const Layout &layout);
/// "1.5 GiB"
std::string bytes_text(std::size_t bytes);
/// The value of a scalar; empty for `Scalar::other`.
std::string scalar_text(abi::Scalar type, const void *bytes);

/// What to report for a check that failed in a kernel of `module`.
Error fault_error(const abi::Module &module, const abi::FaultRecord &fault);

} // namespace kc::detail
