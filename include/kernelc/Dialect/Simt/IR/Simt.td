include "kernelc/Dialect/Simt/IR/CollectiveOps.td"
include "kernelc/Dialect/Simt/IR/KernelOps.td"
include "kernelc/Dialect/Simt/IR/LibraryOps.td"
include "kernelc/Dialect/Simt/IR/MemoryOps.td"
