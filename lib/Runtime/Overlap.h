// Whether strided views have a byte in common.
#pragma once

#include <kc/host/view.h>

namespace kc::detail {

/// The question is NP-hard, so the search gives up after some milliseconds. Views that were cut
/// from one shape take a few steps.
enum class Overlap : std::uint8_t { none, some, undecided };

Overlap overlap(const Layout &first, const Layout &second);

/// Whether two positions of a view name the same element.
Overlap self_overlap(const Layout &layout);

/// For two layouts of one rank and one size of element.
bool is_same_view(const Layout &a, const Layout &b);

} // namespace kc::detail
