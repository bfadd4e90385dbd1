#include "classic/library.h"
#include "harness.h"

static kc::Stream &benchmark_stream() { return bench::stream(); }
