// What precedes the random kernels when kernelc compiles them.
#pragma once

#include <kc/kc.h>

#include "trial.h"

#include "prelude.h"

inline void set_byte(u32 &element, int byte, u8 value) {
  reinterpret_cast<u8 *>(&element)[byte] = value;
}

template <class Array> auto &walk(Array &array, i64 from, i64 distance) {
  return (&array[from])[distance];
}
