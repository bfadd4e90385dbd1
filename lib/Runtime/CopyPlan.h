#pragma once

#include "Backend.h"

#include <kc/host/view.h>

namespace kc::detail {

/// The cheapest command that copies between two non-empty views with the same extents.
Command plan_copy(const Layout &from, const Layout &to);

} // namespace kc::detail
