#ifndef KERNELC_SIMT_KERNELOPS_TD
#define KERNELC_SIMT_KERNELOPS_TD

include "kernelc/Dialect/Simt/IR/SimtBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"

def Simt_KernelOp : Simt_Op<"kernel", [IsolatedFromAbove, Symbol]> {
  let summary = "the code of one thread";
  let description = [{
    `param_sizes` and `param_alignments` lay out the arguments, which the body reaches through
    `simt.slice` and `simt.param`. `block`, `domain`, `max_threads` and `min_blocks` are the
    contract. With `launch_check`, the body runs once, on the host, before each launch of the kernel
    of that name. With `form_of`, it is a faster form of the kernel of that name, and precedes it.

    A `tile` kernel is a tile kernel, or was lowered from one. `cluster` has the extents of its
    clusters of blocks. The CPU code of a `sanitized` one reports to the sanitizer. One that came from
    a CUDA file has `cuda_extents`: three of its block and three of its grid, with 0 for one that is
    not fixed. Its slices and shared arrays have rank 1.

    ```mlir
    simt.kernel @fill attributes {source_name = "fill", block = array<i32: 64, 1, 1>,
        param_sizes = array<i32: 32>, param_alignments = array<i32: 8>} {
      simt.return
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, DefaultValuedStrAttr<StrAttr, "">:$source_name,
    DefaultValuedAttr<DenseI32ArrayAttr, "{}">:$param_sizes,
    DefaultValuedAttr<DenseI32ArrayAttr, "{}">:$param_alignments,
    OptionalAttr<DenseI32ArrayAttr>:$block, DefaultValuedAttr<I32Attr, "1">:$domain,
    OptionalAttr<I32Attr>:$max_threads, OptionalAttr<I32Attr>:$min_blocks,
    OptionalAttr<FlatSymbolRefAttr>:$launch_check, OptionalAttr<FlatSymbolRefAttr>:$form_of,
    UnitAttr:$tile, OptionalAttr<DenseI32ArrayAttr>:$cluster, UnitAttr:$sanitized,
    OptionalAttr<DenseI32ArrayAttr>:$cuda_extents);
  let regions = (region MinSizedRegion<1>:$body);
  let assemblyFormat = "$sym_name attr-dict-with-keyword $body";
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "::llvm::StringRef":$name), [{
    $_state.getOrAddProperties<Properties>().sym_name = $_builder.getStringAttr(name);
    $_state.addRegion();
  }]>];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Where a parameter starts in the argument buffer.
    int64_t getParamOffset(unsigned param);
    /// The threads of a block, if the contract fixes them.
    std::optional<int64_t> getBlockThreads();
    bool isCuda() { return getCudaExtents().has_value(); }
  }];
}

def Simt_ReturnOp : Simt_Op<"return", [Pure, Terminator, ReturnLike, HasParent<"KernelOp">]> {
  let summary = "ends the thread";
  let assemblyFormat = "attr-dict";
}

class Simt_IdOp<string mnemonic, Type type, string what> : Simt_Op<mnemonic, [Pure]> {
  let summary = what;
  let description = "Folds where the kernel's contract fixes it.\n\n```mlir\n%0 = simt." # mnemonic
                  # " x\n```";
  let arguments = (ins Simt_Axis:$axis);
  let results = (outs type:$result);
  let assemblyFormat = "$axis attr-dict";
  let hasFolder = 1;
}
def Simt_ThreadIdOp : Simt_IdOp<"thread_id", I32, "the thread's place in its block">;
def Simt_BlockDimOp : Simt_IdOp<"block_dim", I32, "the block's extent">;
def Simt_BlockIdOp : Simt_IdOp<"block_id", I64, "the block's place in the grid">;
def Simt_GridDimOp : Simt_IdOp<"grid_dim", I64, "the grid's extent">;
def Simt_WorkDimOp
    : Simt_IdOp<"work_dim", I32, "the extent of the grid that was asked for, in a persistent form">;

def Simt_PrecomputeOp
    : Simt_Op<"precompute", [Pure, SingleBlock, HasParent<"KernelOp">]> {
  let summary = "integers that the host computes, once for each launch";
  let description = [{
    A kernel has at most one. Its body has only integer arithmetic on parameters, extents and the
    launch's shape. That cannot fail: a division by zero gives an unspecified value.

    ```mlir
    %rows = simt.precompute -> i64 {
      %n = simt.extent %a, 0 : !simt.buffer<input, ? of 4>
      %m = arith.muli %n, %n : i64
      simt.precomputed %m : i64
    }
    ```
  }];
  let results = (outs Variadic<AnySignlessInteger>:$values);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "`->` type($values) $region attr-dict";
  let extraClassDeclaration = [{
    /// Whether the host can do `op`, given its operands.
    static bool accepts(mlir::Operation *op);
  }];
  let hasRegionVerifier = 1;
}

def Simt_PrecomputedOp : Simt_Op<"precomputed", [Pure, Terminator, HasParent<"PrecomputeOp">]> {
  let summary = "gives the results of a `simt.precompute`";
  let arguments = (ins Variadic<AnySignlessInteger>:$values);
  let assemblyFormat = "$values `:` type($values) attr-dict";
}

def Simt_ReciprocalOp
    : Simt_Op<"reciprocal", [Pure, SameOperandsAndResultType, HasParent<"PrecomputeOp">]> {
  let summary = "what turns a division by an unsigned integer into a multiplication";
  let description = [{
    For a divisor `d` of `n` bits, the `magnitude` is `l = ceil(log2(d))`, and the `multiplier` is
    `floor(2^n (2^l - d) / d) + 1`.

    ```mlir
    %multiplier, %magnitude = simt.reciprocal %d : i32
    ```
  }];
  let arguments = (ins AnySignlessInteger:$divisor);
  let results = (outs AnySignlessInteger:$multiplier, AnySignlessInteger:$magnitude);
  let assemblyFormat = "$divisor attr-dict `:` type($divisor)";
}

def Simt_CheckOp : Simt_Op<"check", [MemoryEffects<[MemWrite<Simt_FaultResource>]>]> {
  let summary = "ends the launch with a fault unless a condition holds";
  let description = [{
    The fault reports `what`, and for an index or a pointer the two `report` operands. Since a fault
    leaves all outputs undefined, a check may move ahead of loads and stores. A `claim` tests
    something that the prover has claimed, so its failure is kernelc's fault.

    ```mlir
    simt.check %inside, index "'a'" (%i, %n)
    ```
  }];
  let arguments = (ins I1:$condition, Simt_Fault:$fault, StrAttr:$what, Variadic<I64>:$report);
  let assemblyFormat = "$condition `,` $fault $what (` ` `(` $report^ `)`)? attr-dict";
  let hasVerifier = 1;
  let hasCanonicalizer = 1;
}

def Simt_RequireOp : Simt_Op<"require", [MemoryEffects<[MemWrite<Simt_FaultResource>]>]> {
  let summary = "a precondition, which the launch has checked";
  let description = [{
    It holds in exact arithmetic: the launch evaluates signed operations without overflow, and
    refuses if an unsigned one wraps. It generates no device code.

    ```mlir
    simt.require %same, "a.size() == b.size()"
    ```
  }];
  let arguments = (ins I1:$condition, StrAttr:$text);
  let assemblyFormat = "$condition `,` $text attr-dict";
}

def Simt_KeepLoopOp : Simt_Op<"keep_loop", [MemoryEffects<[MemWrite<Simt_FaultResource>]>]> {
  let summary = "an effect that keeps the loop around it from being deleted";
  let description = [{
    MLIR and ptxas delete a loop without effects even if it may never end. A proof that used the
    loop's exit condition leaves this in it.

    ```mlir
    simt.keep_loop
    ```
  }];
  let assemblyFormat = "attr-dict";
}

def Simt_ClaimFunctionOp
    : Simt_Op<"claim_function", [MemoryEffects<[MemWrite<Simt_FaultResource>]>]> {
  let summary = "has the sanitizer test that equal keys come with equal values";
  let description = [{
    Over one launch, and over all such ops with the same `number`. This is how the prover's claims
    about several threads are tested: that a value is the same in a block, say. A failure is a
    `claim` fault that reports `what`. Only the CPU code of a `sanitized` kernel runs it.

    ```mlir
    simt.claim_function 0 "a value differs within a block" (%block) -> (%value)
    ```
  }];
  let arguments = (ins I32Attr:$number, StrAttr:$what, I64:$key, I64:$value);
  let assemblyFormat = "$number $what ` ` `(` $key `)` `->` `(` $value `)` attr-dict";
}

def Simt_ForgetClaimOp : Simt_Op<"forget_claim", [MemoryEffects<[MemWrite<Simt_FaultResource>]>]> {
  let summary = "lets a key of a `simt.claim_function` come with another value from now on";
  let description = [{
    ```mlir
    simt.forget_claim 0 (%cell)
    ```
  }];
  let arguments = (ins I32Attr:$number, I64:$key);
  let assemblyFormat = "$number ` ` `(` $key `)` attr-dict";
}

def Simt_MathOp : Simt_Op<"math", [Pure]> {
  let summary = "a function of the C math library";
  let description = [{
    libdevice supplies it on a GPU, and the host's library on the CPU. It never sets `errno`.

    ```mlir
    %y = simt.math "expf"(%x) : (f32) -> f32
    ```
  }];
  let arguments = (ins StrAttr:$function, Variadic<Simt_Scalar>:$arguments);
  let results = (outs Simt_Scalar:$result);
  let assemblyFormat = "$function `(` $arguments `)` attr-dict `:` functional-type(operands, results)";
}

#endif
