// What someone who launches emitted code through the driver needs to know. docs/interop.md explains
// it.

#include "kernelc/Target/Descriptors.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace kernelc {

static void describeNeed(raw_ostream &out, const KernelInfo &kernel, uint64_t mask,
                         StringRef need) {
  if (mask == 0)
    return;
  out << "//     needs " << need << " of ";
  ListSeparator comma;
  for (auto [number, slice] : enumerate(kernel.slices))
    if (number < 64 && (mask >> number & 1) != 0)
      out << comma << slice.name;
  out << "\n";
}

static void describeEntry(raw_ostream &out, const KernelInfo &kernel, const EntryInfo &entry) {
  out << "//   entry " << entry.symbol << "\n";
  if (!entry.tensorMaps.empty() || entry.persistent != 0 || !entry.precomputed.empty() ||
      (entry.threads != 0 && entry.clusterBlocks > 1)) {
    out << "//     takes parameters or a grid of its own, so only kernelc's runtime can launch "
           "it\n";
    return;
  }
  out << "//     block: ";
  if (entry.threads != 0)
    out << entry.threads << ", 1, 1";
  else if (kernel.block)
    interleaveComma(*kernel.block, out);
  else
    out << "any that the contract allows";
  out << "\n//     shared bytes to ask for: " << entry.dynamicSharedBytes
      << (entry.takesShared ? ", and those of its kc::DynamicShared\n" : "\n");
  describeNeed(out, kernel, entry.dense, "a last stride of 1");
  describeNeed(out, kernel, entry.aligned, "16-byte aligned rows");
}

static void describeParameters(raw_ostream &out, const KernelInfo &kernel) {
  for (auto [number, param] : enumerate(kernel.params)) {
    out << "//   parameter " << number << ": " << param.name << ", " << param.size << " bytes\n";
    for (const SliceInfo &slice : kernel.slices) {
      if (slice.param != number)
        continue;
      out << "//     at byte " << slice.offset << ": "
          << (slice.access == kc::abi::Access::read ? "input " : "output ") << slice.name
          << " of rank " << slice.rank << ", with elements of " << slice.elementSize << " bytes\n";
    }
  }
}

std::string describeLaunches(ArrayRef<KernelInfo> kernels, const ImageInfo &image) {
  std::string text;
  raw_string_ostream out(text);
  out << "\n// How to launch these through the driver.\n";
  for (auto [kernel, entries] : zip(kernels, image.entries)) {
    out << "// kernel " << kernel.name << "\n";
    if (entries.empty())
      out << "//   is not compiled for " << image.architecture.name() << "\n";
    else
      describeParameters(out, kernel);
    for (const EntryInfo &entry : reverse(entries))
      describeEntry(out, kernel, entry);
  }
  return text;
}

} // namespace kernelc
