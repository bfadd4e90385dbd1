// Whether two symbolic views share an element.
#pragma once

#include "Terms.h"

namespace kernelc::ownership {

/// From weakest to strongest. `Symbolic` rests on slices whose bounds are not constant, and which
/// are taken to have elements.
enum class Overlap : std::uint8_t { Unproved, Symbolic, Certain };

/// What holds in every run that satisfies `known`.
Overlap findOverlap(Terms &terms, Value first, Value second, Value known);
Overlap findSelfOverlap(Terms &terms, Value tensor, Value known);

/// Whether two views of one storage differ in a start, an extent or a stride.
bool areSurelyTwoViews(Value first, Value second);

/// False if no caller can make the two overlap.
bool mayShareStorage(Value first, Value second);

} // namespace kernelc::ownership
