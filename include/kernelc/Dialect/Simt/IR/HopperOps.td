#ifndef KERNELC_SIMT_HOPPEROPS_TD
#define KERNELC_SIMT_HOPPEROPS_TD

// The ops that came with Hopper. Each offset counts bytes of the shared array before it.

include "kernelc/Dialect/Simt/IR/CollectiveOps.td"
include "kernelc/Dialect/Simt/IR/SimtAttributes.td"

class Simt_OrderedOp<string mnemonic, list<Trait> traits = []>
    : Simt_Op<mnemonic, traits # [MemoryEffects<[MemRead, MemWrite]>]>;

class Simt_MBarrierOp<string mnemonic, dag extra, list<Trait> traits = []>
    : Simt_OrderedOp<mnemonic, traits # [Simt_HasRanges, Simt_UnsafeOpInterface]> {
  let arguments = !con((ins Simt_Buffer:$buffer, I64:$offset), extra, (ins UnitAttr:$unsafe));
  let hasVerifier = 1;
}

def Simt_MBarrierInitOp : Simt_MBarrierOp<"mbarrier_init", (ins I32:$count)> {
  let summary = "makes 8 bytes of shared memory a barrier that `count` arrivals complete";
  let description = [{
    A cluster's barrier must come before any other use. The mbarriers of `kc::unsafe::Mbarrier` are
    `unsafe`, and only a GPU runs them. Those, and the ones of a `kc::Ring`, are `simt.apart`.

    ```mlir
    simt.mbarrier_init %barriers[%offset], %count : !simt.buffer<shared, 64 of 1>
    ```
  }];
  let assemblyFormat = "$buffer `[` $offset `]` `,` $count attr-dict `:` qualified(type($buffer))";
}

def Simt_MBarrierArriveOp : Simt_MBarrierOp<"mbarrier_arrive",
    (ins Optional<I32>:$rank, Optional<I32>:$bytes), [AttrSizedOperandSegments]> {
  let summary = "arrives at a barrier of this block, or of block `rank` of the cluster";
  let description = [{
    With `bytes`, the phase also waits for that many bytes of `simt.tensor_load`s.

    ```mlir
    simt.mbarrier_arrive %barriers[%offset] expects %bytes : !simt.buffer<shared, 64 of 1>
    ```
  }];
  let assemblyFormat = [{
    $buffer `[` $offset `]` (`of` $rank^)? (`expects` $bytes^)? attr-dict `:` qualified(type($buffer))
  }];
}

def Simt_MBarrierWaitOp : Simt_MBarrierOp<"mbarrier_wait", (ins I32:$parity)> {
  let summary = "waits until a barrier's current phase does not have this parity";
  let description = [{
    Phases count from 0, so a wait for parity 1 on a new barrier ends at once.

    ```mlir
    simt.mbarrier_wait %barriers[%offset], %parity : !simt.buffer<shared, 64 of 1>
    ```
  }];
  let assemblyFormat = "$buffer `[` $offset `]` `,` $parity attr-dict `:` qualified(type($buffer))";
}

def Simt_AsyncArriveOp : Simt_MBarrierOp<"async_arrive", (ins)> {
  let summary = "arrives at a barrier once this thread's `simt.async_copy`s so far have landed";
  let description = [{
    ```mlir
    simt.async_arrive %barriers[%offset] : !simt.buffer<shared, 64 of 1>
    ```
  }];
  let assemblyFormat = "$buffer `[` $offset `]` attr-dict `:` qualified(type($buffer))";
}

def Simt_SignalOp : Simt_OrderedOp<"signal"> {
  let summary = "names the mbarrier at which the `simt.deferred` store before it arrives";
  let description = [{
    The two become a `simt.bulk_copy` once the kernel is proved.

    ```mlir
    simt.signal %barriers[%offset] : !simt.buffer<shared, 2x3 of 8>
    ```
  }];
  let arguments = (ins Simt_Buffer:$buffer, I64:$offset);
  let assemblyFormat = "$buffer `[` $offset `]` attr-dict `:` qualified(type($buffer))";
  let hasVerifier = 1;
}

def Simt_BulkCopyOp : Simt_OrderedOp<"bulk_copy", [Simt_HasRanges]> {
  let summary = "has the TMA unit copy a run of a slice to shared memory";
  let description = [{
    The barrier's current phase waits for these `bytes` too. They and both addresses are multiples
    of 16.

    ```mlir
    simt.bulk_copy 1024 from %a[%row, %column] to %ring[%slot] signals %barriers[%full]
        : !simt.buffer<input, ?x? of 4>, !simt.buffer<shared, 3x256 of 4>, !simt.buffer<shared, 2x3 of 8>
    ```
  }];
  let arguments = (ins I32Attr:$bytes, Simt_Buffer:$source, Variadic<I64>:$indices,
                       Simt_Buffer:$buffer, I64:$offset, Simt_Buffer:$barriers, I64:$barrier);
  let assemblyFormat = [{
    $bytes `from` $source `[` $indices `]` `to` $buffer `[` $offset `]`
    `signals` $barriers `[` $barrier `]` attr-dict
    `:` qualified(type($source)) `,` qualified(type($buffer)) `,` qualified(type($barriers))
  }];
  let hasVerifier = 1;
}

class Simt_TensorCopyOp<string mnemonic, dag extra, list<Trait> traits = []>
    : Simt_OrderedOp<mnemonic, !listconcat([Simt_HasRanges], traits)> {
  let arguments = !con((ins Simt_Buffer:$slice, Variadic<I32>:$start, DenseI32ArrayAttr:$box,
                            Simt_Buffer:$buffer, I64:$offset), extra);
  let hasVerifier = 1;
}

def Simt_TensorLoadOp : Simt_TensorCopyOp<"tensor_load",
    (ins Simt_Buffer:$barriers, I64:$barrier, Optional<I1>:$cut, UnitAttr:$multicast),
    [AttrSizedOperandSegments]> {
  let summary = "has the TMA unit copy a box of a slice to shared memory";
  let description = [{
    The box arrives in row-major order, with zeros for what lies outside the slice. Rows of 32, 64
    or 128 bytes are swizzled: address bits from 7 up are XORed into those that pick a row's 16-byte
    piece. With `multicast`, both blocks of a cluster get the box, each at its own barrier.

    If `cut` is true, the box has only as many rows as the slice's last box has inside, when the slice
    is divided into boxes. Rows count along the last axis but one.

    ```mlir
    simt.tensor_load %a[%row, %column] [128, 64] to %ring[%slot] signals %barriers[%full]
        : !simt.buffer<input, ?x? of 2>, !simt.buffer<shared, 65536 of 1>, !simt.buffer<shared, 64 of 1>
    ```
  }];
  let assemblyFormat = [{
    (`multicast` $multicast^)? $slice `[` $start `]` $box `to` $buffer `[` $offset `]`
    `signals` $barriers `[` $barrier `]` (`cut` $cut^)? attr-dict
    `:` qualified(type($slice)) `,` qualified(type($buffer)) `,` qualified(type($barriers))
  }];
}

def Simt_TensorStoreOp : Simt_TensorCopyOp<"tensor_store",
    (ins UnitAttr:$commit, OptionalAttr<TypeAttrOf<AnyTypeOf<[F16, BF16, F32, I32]>>>:$adds)> {
  let summary = "the reverse of `simt.tensor_load`";
  let description = [{
    Drops what lies outside the slice. `commit` ends a group of this thread's stores. With `adds`, each
    number of that type is added atomically.

    ```mlir
    simt.tensor_store commit %c[%row, %column] [16, 64] from %staging[%offset]
        : !simt.buffer<tile, ?x? of 2>, !simt.buffer<shared, 32768 of 1>
    ```
  }];
  let assemblyFormat = [{
    (`commit` $commit^)? $slice `[` $start `]` $box `from` $buffer `[` $offset `]` attr-dict
    `:` qualified(type($slice)) `,` qualified(type($buffer))
  }];
}

def Simt_TensorWaitOp : Simt_OrderedOp<"tensor_wait"> {
  let summary = "waits until all but this thread's latest `pending` groups of stores have been read";
  let description = [{
    ```mlir
    simt.tensor_wait 1
    ```
  }];
  let arguments = (ins Simt_Count:$pending);
  let assemblyFormat = "$pending attr-dict";
}

def Simt_ProxyFenceOp : Simt_OrderedOp<"proxy_fence"> {
  let summary = "shows this thread's writes to shared memory to the TMA unit and the tensor cores";
  let description = [{
    ```mlir
    simt.proxy_fence
    ```
  }];
  let assemblyFormat = "attr-dict";
}

def Simt_MatrixAddressOp : Simt_Op<"matrix_address", [Pure]> {
  let summary = "a place in shared memory, in units of 16 bytes";
  let description = [{
    ```mlir
    %address = simt.matrix_address %ring[%slot] : !simt.buffer<shared, 65536 of 1>
    ```
  }];
  let arguments = (ins Simt_Buffer:$buffer, I64:$offset);
  let results = (outs I32:$result);
  let assemblyFormat = "$buffer `[` $offset `]` attr-dict `:` qualified(type($buffer))";
  let hasVerifier = 1;
}

def Simt_WarpgroupMmaOp
    : Simt_CollectiveOp<"warpgroup_mma", [AttrSizedOperandSegments]> {
  let summary = "starts adding a product to a sum of 64 rows, which four warps hold";
  let description = [{
    One `wgmma` for each address in `b`, each over 32 bytes of the inner axis. `a` has as many
    addresses if it has a layout, and else four words for each. Without `sum`, the sum
    starts at zero. `commit` ends a group.

    Until a `simt.warpgroup_wait` has passed them on, the results may only be another one's `sum`.

    ```mlir
    %d:4 = simt.warpgroup_mma commit bf16(%a) * bf16(%b) + (%c0, %c1, %c2, %c3)
        {a_layout = #rows, b_layout = #rows}
        : (f32, f32, f32, f32) -> f32, f32, f32, f32
    ```
  }];
  let arguments = (ins Simt_MatrixFormat:$a_format, Variadic<I32>:$a,
                       OptionalAttr<Simt_MatrixLayoutAttr>:$a_layout,
                       Simt_MatrixFormat:$b_format, Variadic<I32>:$b, Simt_MatrixLayoutAttr:$b_layout,
                       Variadic<AnyTypeOf<[F32, I32]>>:$sum, UnitAttr:$commit);
  let results = (outs Variadic<AnyTypeOf<[F32, I32]>>:$results);
  let assemblyFormat = [{
    (`commit` $commit^)? $a_format `` `(` $a `)` `*` $b_format `` `(` $b `)` `+` ` ` `(` $sum `)` attr-dict
    `:` (` ` `(` type($sum)^ `)` `->`)? type($results)
  }];
  let hasVerifier = 1;
}

def Simt_WarpgroupWaitOp : Simt_CollectiveOp<"warpgroup_wait"> {
  let summary = "waits for all but the latest `pending` groups of `simt.warpgroup_mma`";
  let description = [{
    Passes on the sums that are then finished, each op's results in order. If `pinned`, the work
    before it is to overlap the products, and so must stay before it.

    ```mlir
    %done:4 = simt.warpgroup_wait 0 (%d#0, %d#1, %d#2, %d#3) : (f32, f32, f32, f32) -> (f32, f32, f32, f32)
    ```
  }];
  let arguments = (ins Simt_Count:$pending, Variadic<AnyTypeOf<[F32, I32]>>:$sums, UnitAttr:$pinned);
  let results = (outs Variadic<AnyTypeOf<[F32, I32]>>:$results);
  let assemblyFormat = "$pending ` ` `(` $sums `)` attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Simt_StoreMatrixOp : Simt_CollectiveOp<"store_matrix", [Simt_HasRanges]> {
  let summary = "the reverse of a `simt.load_matrix`";
  let description = [{
    ```mlir
    simt.store_matrix %w0, %w1, %w2, %w3 to %staging[%offset] : !simt.buffer<shared, 4096 of 1>
    ```
  }];
  let arguments = (ins Variadic<I32>:$words, Simt_Buffer:$buffer, I64:$offset, UnitAttr:$transposed);
  let assemblyFormat = "$words `to` $buffer `[` $offset `]` attr-dict `:` qualified(type($buffer))";
  let hasVerifier = 1;
}

def Simt_NamedBarrierOp : Simt_CollectiveOp<"named_barrier"> {
  let summary = "a barrier for `threads` of the block's threads";
  let description = [{
    `id` is 1 to 15. With `arrive`, the thread counts but does not wait.

    ```mlir
    simt.named_barrier %id, 256
    ```
  }];
  let arguments = (ins I32:$id, I32Attr:$threads, UnitAttr:$arrive);
  let assemblyFormat = "(`arrive` $arrive^)? $id `,` $threads attr-dict";
  let hasVerifier = 1;
}

def Simt_ClusterSizeOp : Simt_Op<"cluster_size", [Pure]> {
  let summary = "how many consecutive blocks the launch has made a cluster: 1 or 2";
  let description = [{
    ```mlir
    %blocks = simt.cluster_size
    ```
  }];
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Simt_SetRegistersOp : Simt_OrderedOp<"set_registers"> {
  let summary = "gives registers of this warpgroup to the block, or with `grow` takes some";
  let description = [{
    ```mlir
    simt.set_registers grow 232
    ```
  }];
  let arguments = (ins I32Attr:$count, UnitAttr:$grow);
  let assemblyFormat = "(`grow` $grow^)? $count attr-dict";
  let hasVerifier = 1;
}

def Simt_AwaitEarlierOp : Simt_OrderedOp<"await_earlier"> {
  let summary = "a place to wait until the stream's previous launch is complete";
  let description = [{
    A kernel that has these may be started before then. The launch chooses one by its `point`, and
    there the thread waits, sees that launch's writes, and lets the next launch start. No read of the
    `inputs` goes ahead of it.

    ```mlir
    simt.await_earlier 1 (%a : !simt.buffer<input, ? of 4>)
    ```
  }];
  let arguments = (ins I32Attr:$point, Variadic<Simt_Buffer>:$inputs);
  let assemblyFormat = "$point (` ` `(` $inputs^ `:` qualified(type($inputs)) `)`)? attr-dict";
  let hasVerifier = 1;
}

def Simt_ElectOp : Simt_OrderedOp<"elect"> {
  let summary = "true in one lane of the warp, and always in the same one";
  let description = [{
    Unlike a comparison of lanes, it tells ptxas that a branch has a single thread.

    ```mlir
    %leads = simt.elect
    ```
  }];
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

#endif
