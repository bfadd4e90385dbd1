#ifndef KERNELC_SIMT_SHARINGOPS_TD
#define KERNELC_SIMT_SHARINGOPS_TD

// The ops by which the blocks that share a piece of a tile kernel pass each other their results.

include "kernelc/Dialect/Simt/IR/CollectiveOps.td"

def Simt_Summand : AnyTypeOf<[F32, F64, I32, I64]>;

def Simt_SendSumsOp : Simt_CollectiveOp<"send_sums"> {
  let summary = "leaves a warp's partial sums in a record of the launch's workspace";
  let description = [{
    The workspace has a record for each warp of each block, numbered in that order. One that is sent
    must be received exactly once in the launch.

    ```mlir
    simt.send_sums to %record (%a, %b) : f32, f32
    ```
  }];
  let arguments = (ins I32:$record, Variadic<Simt_Summand>:$sums);
  let assemblyFormat = "`to` $record ` ` `(` $sums `)` attr-dict `:` type($sums)";
  let hasVerifier = 1;
}

def Simt_ReceiveSumsOp
    : Simt_CollectiveOp<"receive_sums", [RangedTypesMatchWith<"expected results like the sums", "sums",
        "totals", "$_self">]> {
  let summary = "waits until a record has been sent, and adds each lane's part of it to the sums";
  let description = [{
    The sender must be a block with a lower number, which is then sure to have started.

    ```mlir
    %total:2 = simt.receive_sums from %record (%a, %b) : f32, f32
    ```
  }];
  let arguments = (ins I32:$record, Variadic<Simt_Summand>:$sums);
  let results = (outs Variadic<Simt_Summand>:$totals);
  let assemblyFormat = "`from` $record ` ` `(` $sums `)` attr-dict `:` type($sums)";
  let hasVerifier = 1;
}

def Simt_RemoteLoadOp : Simt_Op<"remote_load", [MemoryEffects<[MemRead]>]> {
  let summary = "reads the shared array of block `rank` of the cluster";
  let description = [{
    `offset` counts bytes, and is a multiple of the value's size.

    ```mlir
    %x = simt.remote_load %scratch[%offset] of %rank : !simt.buffer<shared, 4096 of 1> -> f32
    ```
  }];
  let arguments = (ins Simt_Buffer:$buffer, I64:$offset, I32:$rank);
  let results = (outs AnyType:$value);
  let assemblyFormat = [{
    $buffer `[` $offset `]` `of` $rank attr-dict `:` qualified(type($buffer)) `->` type($value)
  }];
  let hasVerifier = 1;
}

#endif
