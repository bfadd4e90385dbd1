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

    Masks and the scopes `tile` and `grid` come only from CUDA files, which are checked but not run.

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

def Simt_ShuffleOp : Simt_CollectiveOp<"shuffle", [Simt_UnsafeOpInterface]> {
  let summary = "reads another lane's value";
  let description = [{
    With `n` the low five bits of `distance`, the source is lane `n`, `lane - n`, `lane + n` or
    `lane ^ n`. A lane whose source lies outside the warp keeps its value. Orders no memory.

    ```mlir
    %other = simt.shuffle butterfly %mine, %c16
    ```
  }];
  let arguments = (ins Simt_ShuffleMode:$mode, I32:$value, I32:$distance,
                       Optional<I32>:$mask, UnitAttr:$unsafe);
  let results = (outs I32:$result);
  let assemblyFormat = "$mode $value `,` $distance (`mask` $mask^)? attr-dict";
  let builders = [
    OpBuilder<(ins "ShuffleMode":$mode, "::mlir::Value":$value, "::mlir::Value":$distance), [{
      build($_builder, $_state, value.getType(), mode, value, distance, ::mlir::Value());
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
