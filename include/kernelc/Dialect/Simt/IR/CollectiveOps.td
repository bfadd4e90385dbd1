#ifndef KERNELC_SIMT_COLLECTIVEOPS_TD
#define KERNELC_SIMT_COLLECTIVEOPS_TD

include "kernelc/Dialect/Simt/IR/SimtBase.td"

class Simt_Trait<string name> : NativeOpTrait<name> { let cppNamespace = "::kernelc::simt"; }
// Every thread of the block, or of the warp, must execute the op together.
def Simt_BlockCollective : Simt_Trait<"BlockCollective">;
def Simt_WarpCollective : Simt_Trait<"WarpCollective">;

// The effects keep a collective from being moved, merged or dropped.
class Simt_CollectiveOp<string mnemonic, Trait group>
    : Simt_Op<mnemonic, [group, MemoryEffects<[MemRead, MemWrite]>]>;

def Simt_BarrierOp : Simt_CollectiveOp<"barrier", Simt_BlockCollective> {
  let summary = "waits for the block, and orders its accesses";
  let description = [{
    ```mlir
    simt.barrier
    ```
  }];
  let assemblyFormat = "attr-dict";
}

def Simt_BarrierCountOp : Simt_CollectiveOp<"barrier_count", Simt_BlockCollective> {
  let summary = "a barrier that counts the threads whose predicate is true";
  let description = [{
    ```mlir
    %busy = simt.barrier_count %changed
    ```
  }];
  let arguments = (ins I1:$predicate);
  let results = (outs I32:$result);
  let assemblyFormat = "$predicate attr-dict";
}

def Simt_WarpBarrierOp : Simt_CollectiveOp<"warp_barrier", Simt_WarpCollective> {
  let summary = "waits for the warp, and orders its accesses";
  let description = [{
    ```mlir
    simt.warp_barrier
    ```
  }];
  let assemblyFormat = "attr-dict";
}

def Simt_ShuffleOp : Simt_CollectiveOp<"shuffle", Simt_WarpCollective> {
  let summary = "reads another lane's value";
  let description = [{
    With `n` the low five bits of `distance`, the source is lane `n`, `lane - n`, `lane + n` or
    `lane ^ n`. A lane whose source lies outside the warp keeps its value. Orders no memory.

    ```mlir
    %other = simt.shuffle butterfly %mine, %c16
    ```
  }];
  let arguments = (ins Simt_ShuffleMode:$mode, I32:$value, I32:$distance);
  let results = (outs I32:$result);
  let assemblyFormat = "$mode $value `,` $distance attr-dict";
}

def Simt_BallotOp : Simt_CollectiveOp<"ballot", Simt_WarpCollective> {
  let summary = "gathers a bit from each lane";
  let description = [{
    Orders no memory.

    ```mlir
    %mask = simt.ballot %positive
    ```
  }];
  let arguments = (ins I1:$predicate);
  let results = (outs I32:$result);
  let assemblyFormat = "$predicate attr-dict";
}

#endif
