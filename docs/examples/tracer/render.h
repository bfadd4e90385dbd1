#pragma once

#include "optics/optics.h"

#include <kc/kc.h>

// Eigen's fixed-size types have copy constructors, which only copy their bytes.
template <> inline constexpr bool kc::enable_bitwise_copy<optics::Sphere> = true;
template <> inline constexpr bool kc::enable_bitwise_copy<optics::Camera> = true;
template <> inline constexpr bool kc::enable_bitwise_copy<optics::Colour> = true;

/// A thread for each pixel.
[[kc::kernel, kc::block(16, 8)]] void render(kc::DisjointSlice<optics::Colour, 2> picture,
                                             kc::Slice<optics::Sphere> spheres,
                                             optics::Camera camera, int paths);
