// libKernelcCompiler.so: tells Clang about the front end as it is loaded.

#include "kernelc/Frontend/Action.h"

[[gnu::constructor]] static void load() { kernelc::registerPlugin(); }
