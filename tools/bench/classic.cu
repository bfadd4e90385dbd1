// flags: --expt-relaxed-constexpr
#include "classic/library.h"

kc::Stream &benchmark_stream() {
  static kc::Stream stream;
  return stream;
}
