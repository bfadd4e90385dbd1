#ifndef KERNELC_SIMT_LIBRARYOPS_TD
#define KERNELC_SIMT_LIBRARYOPS_TD

include "kernelc/Dialect/Simt/IR/SimtBase.td"

def Simt_ApproximateOp : Simt_Op<"approximate", [Pure]> {
  let summary = "a function at the hardware's speed and accuracy";
  let description = [{
    One instruction on a GPU, which takes subnormal numbers for zero. The CPU computes the function
    in full.

    ```mlir
    %y = simt.approximate exp2 %x
    ```
  }];
  let arguments = (ins Simt_Approximation:$function, F32:$argument);
  let results = (outs F32:$result);
  let assemblyFormat = "$function $argument attr-dict";
}

def Simt_LaunchSharedOp : Simt_Op<"launch_shared", [Pure]> {
  let summary = "the bytes of shared memory that the launch added";
  let description = [{
    They belong to the kernel's one `simt.shared` that is `dynamic`. That array's type
    has the largest extent possible, and its checks compare with this.

    ```mlir
    %bytes = simt.launch_shared
    ```
  }];
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Simt_PrintOp : Simt_Op<"print", [MemoryEffects<[MemWrite<Simt_FaultResource>]>]> {
  let summary = "writes to the host's standard output";
  let description = [{
    Each argument has the type that its conversion reads; a string is the `simt.address` of a table.
    It touches no other buffer, and orders no memory.

    ```mlir
    simt.print "%d: %g\n"(%i, %x) : i32, f64
    ```
  }];
  let arguments = (ins StrAttr:$format, Variadic<AnyTypeOf<[I32, I64, F64]>>:$arguments);
  let assemblyFormat = "$format `(` $arguments `)` attr-dict (`:` type($arguments)^)?";
}

def Simt_PTXOp : Simt_Op<"unsafe_ptx", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "the user's inline PTX";
  let description = [{
    No analysis knows what it does. `$0` stands for the first result, and the operands follow the
    results. A kernel that holds one is left out of the CPU's image, and of those for architectures
    older than `arch`.

    ```mlir
    %id = simt.unsafe_ptx "mov.u32 $0, %smid;"() arch 75 : () -> i32
    ```
  }];
  let arguments = (ins StrAttr:$text, I32Attr:$arch,
                       Variadic<AnyTypeOf<[I16, I32, I64, F32, F64]>>:$arguments);
  let results = (outs Variadic<AnyTypeOf<[I16, I32, I64, F32, F64]>>:$results);
  let assemblyFormat = [{
    $text `(` $arguments `)` `arch` $arch attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def Simt_OpaqueOp : Simt_Op<"opaque", [NoMemoryEffect]> {
  let summary = "its operand, of which the optimiser knows nothing";
  let description = [{
    What is computed from the result is neither moved above this op, nor shared with what is
    computed from another's.

    ```mlir
    %bound = simt.opaque %columns
    ```
  }];
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}

def Simt_UnrollHintOp : Simt_Op<"unroll_hint", [MemoryEffects<[MemWrite<Simt_FaultResource>]>]> {
  let summary = "how often to unroll the loop around it";
  let description = [{
    A `count` of 0 means in full. `simt-structure` turns it into the loop's `loop_annotation`.

    ```mlir
    simt.unroll_hint 4
    ```
  }];
  let arguments = (ins I32Attr:$count);
  let assemblyFormat = "$count attr-dict";
}

#endif
