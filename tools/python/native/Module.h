#pragma once

#include <span>

/// Gives a `PyModuleDef`. `kernelc build --python` has the linker name it `PyInit_...`.
extern "C" void *kc_python_module();

namespace kc::python {

/// The package's Python files, as a zip archive.
std::span<const unsigned char> package_archive();

} // namespace kc::python
