#include "classic/library.h"
#include "harness.h"

kc::Stream &benchmark_stream() { return bench::stream(); }
