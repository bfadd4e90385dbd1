#ifndef KERNELC_CONVERSION_PASSES_TD
#define KERNELC_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def TileToSimtPass : Pass<"tile-to-simt", "::mlir::ModuleOp"> {
  let summary = "Spreads each tile over its kernel's threads";
  let description = [{
    It carries out what the types and the attributes say, op by op, and chooses nothing. It leaves a
    `tile.touch` wherever threads may meet, for `tile-insert-barriers`.

    ```mlir
    %sum = tile.reduce 0 (%t) ...   =>   %other = simt.shuffle butterfly %mine, %c1
                                         %both = arith.addf %mine, %other ...
    ```
  }];
}

def SimtToNVVMPass : Pass<"simt-to-nvvm", "::mlir::ModuleOp"> {
  let summary = "Lowers kernels to the LLVM and NVVM dialects";
  let description = [{
    Each kernel becomes an entry with one by-value parameter for each of its own. Launch checks are
    dropped. A failed check fills the module's fault record and traps.

    ```mlir
    simt.barrier block   =>   nvvm.barrier0
    ```
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect", "::mlir::NVVM::NVVMDialect"];
  let options = [
    Option<"contract", "contract", "bool", "true", "Let a product and a sum become one FMA">,
    Option<"lines", "lines", "bool", "false", "Keep the user's source lines">,
  ];
}

def SimtToCPUPass : Pass<"simt-to-cpu", "::mlir::ModuleOp"> {
  let summary = "Lowers kernels and launch checks to the LLVM dialect, for the host";
  let description = [{
    The functions have the types of `kc::abi::Entry::run` and `kc::abi::Kernel::check`. Collectives
    and failed checks call the runtime.

    ```mlir
    simt.barrier block   =>   llvm.call @kc_cpu_barrier(%thread, %site, %zero)
    ```
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect"];
  let options = [
    Option<"debugInfo", "debug-info", "bool", "false", "Keep the kernels' lines and variables">,
  ];
}

#endif
