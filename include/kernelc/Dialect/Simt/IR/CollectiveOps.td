#ifndef KERNELC_SIMT_COLLECTIVEOPS_TD
#define KERNELC_SIMT_COLLECTIVEOPS_TD

include "kernelc/Dialect/Simt/IR/SimtBase.td"
include "kernelc/Dialect/Simt/IR/SimtInterfaces.td"

// The effects keep a collective from being moved, merged or dropped.
class Simt_CollectiveOp<string mnemonic, list<Trait> traits = []>
    : Simt_Op<mnemonic, traits # [Simt_CollectiveOpInterface, MemoryEffects<[MemRead, MemWrite]>]>;

def Simt_BarrierOp : Simt_CollectiveOp<"barrier", [Simt_UnsafeOpInterface]> {
  let summary = "waits for the threads of a scope, and orders their accesses";
  let description = [{
    A warp's barrier may have a `mask`, and then concerns only those lanes. A tile is the aligned
    run of `threads` threads that this one is in. A cluster's barrier may be `relaxed`: it orders no
    access, but shows the cluster the mbarriers that were initialised.

    Masks and the scope `tile` come only from CUDA files, which are checked but not run.

    ```mlir
    simt.barrier block
    simt.barrier warp mask %lanes
    simt.barrier tile of 64
    ```
  }];
  let arguments = (ins Simt_CollectiveScope:$scope, Optional<I32>:$mask,
                       OptionalAttr<I32Attr>:$threads, UnitAttr:$relaxed, UnitAttr:$unsafe);
  let assemblyFormat = "$scope (`of` $threads^)? (`mask` $mask^)? (`relaxed` $relaxed^)? attr-dict";
  let builders = [OpBuilder<(ins "CollectiveScope":$scope, CArg<"::mlir::Value", "{}">:$mask), [{
    build($_builder, $_state, scope, mask, ::mlir::IntegerAttr());
  }]>];
  let hasVerifier = 1;
}

def Simt_BarrierCountOp : Simt_CollectiveOp<"barrier_count", [Simt_UnsafeOpInterface]> {
  let summary = "a barrier for the block that counts the threads whose predicate is true";
  let description = [{
    ```mlir
    %busy = simt.barrier_count %changed
    ```
  }];
  let arguments = (ins I1:$predicate, UnitAttr:$unsafe);
  let results = (outs I32:$result);
  let assemblyFormat = "$predicate attr-dict";
  let extraClassDeclaration = "CollectiveScope getScope() { return CollectiveScope::block; }";
}

def Simt_ShuffleOp : Simt_CollectiveOp<"shuffle",
    [Simt_UnsafeOpInterface, AllTypesMatch<["value", "result"]>]> {
  let summary = "reads another lane's value";
  let description = [{
    With `n` the low five bits of `distance`, the source is lane `n`, `lane - n`, `lane + n` or
    `lane ^ n`. A lane whose source lies outside the warp keeps its value. Orders no memory.
    `simt-form-transfers` splits one of 64 bits.

    ```mlir
    %other = simt.shuffle butterfly %mine, %c16 : i32
    ```
  }];
  let arguments = (ins Simt_ShuffleMode:$mode, AnyTypeOf<[I32, I64]>:$value, I32:$distance,
                       Optional<I32>:$mask, UnitAttr:$unsafe);
  let results = (outs AnyTypeOf<[I32, I64]>:$result);
  let assemblyFormat = "$mode $value `,` $distance (`mask` $mask^)? attr-dict `:` type($value)";
  let builders = [
    OpBuilder<(ins "ShuffleMode":$mode, "::mlir::Value":$value, "::mlir::Value":$distance), [{
      build($_builder, $_state, value.getType(), mode, value, distance, ::mlir::Value(), false);
    }]>
  ];
}

def Simt_BallotOp : Simt_CollectiveOp<"ballot", [Simt_UnsafeOpInterface]> {
  let summary = "gathers a bit from each lane";
  let description = [{
    Orders no memory.

    ```mlir
    %votes = simt.ballot %positive
    ```
  }];
  let arguments = (ins I1:$predicate, Optional<I32>:$mask, UnitAttr:$unsafe);
  let results = (outs I32:$result);
  let assemblyFormat = "$predicate (`mask` $mask^)? attr-dict";
}

def Simt_MatchOp : Simt_CollectiveOp<"match"> {
  let summary = "gives a bit for each lane that has the same key";
  let description = [{
    Only the low `bits` of a key may be set. Orders no memory.

    ```mlir
    %peers = simt.match %digit, 8
    ```
  }];
  let arguments = (ins I64:$key, ConfinedAttr<I32Attr, [IntMinValue<1>, IntMaxValue<64>]>:$bits);
  let results = (outs I32:$result);
  let assemblyFormat = "$key `,` $bits attr-dict";
}

def Simt_ReduceOp : Simt_CollectiveOp<"reduce"> {
  let summary = "combines the integers of all 32 lanes";
  let description = [{
    Orders no memory.

    ```mlir
    %least = simt.reduce min_signed %mine
    ```
  }];
  let arguments = (ins Simt_Reduction:$kind, I32:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$kind $value attr-dict";
}

def Simt_PrefixSumOp : Simt_Op<"prefix_sum",
    [AllTypesMatch<["value", "sum", "result"]>, MemoryEffects<[MemWrite<Simt_FaultResource>]>]> {
  let summary = "tells the prover that a value is a sum over a group of threads";
  let description = [{
    It gives back `sum`, which the collectives before it have made from each thread's `value`. The
    group is a run of `lanes` lanes, or for 0 the block. The op goes once the kernel is proved.

    ```mlir
    %rank = simt.prefix_sum exclusive %flag over 32 is %sum : i32
    ```
  }];
  let arguments = (ins Simt_Prefix:$prefix, AnyTypeOf<[I32, I64]>:$value,
                       ConfinedAttr<I32Attr, [IntMinValue<0>, IntMaxValue<32>]>:$lanes,
                       AnyTypeOf<[I32, I64]>:$sum);
  let results = (outs AnyTypeOf<[I32, I64]>:$result);
  let assemblyFormat = "$prefix $value `over` $lanes `is` $sum attr-dict `:` type($result)";
}

// The effects keep two of these from being taken for one.
class Simt_UnpredictableOp<string mnemonic> : Simt_Op<mnemonic, [MemoryEffects<[MemRead, MemWrite]>]> {
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Simt_ActiveLanesOp : Simt_UnpredictableOp<"active_lanes"> {
  let summary = "the mask of the lanes that happen to run together";
  let description = [{
    CUDA's `__activemask()`. No device runs it.

    ```mlir
    %lanes = simt.active_lanes
    ```
  }];
}

def Simt_AnyValueOp : Simt_UnpredictableOp<"any_value"> {
  let summary = "a value that may differ in each thread and at each time";
  let description = [{
    What a CUDA file gets from a clock, say. No device runs it.

    ```mlir
    %word = simt.any_value
    ```
  }];
}

#endif
