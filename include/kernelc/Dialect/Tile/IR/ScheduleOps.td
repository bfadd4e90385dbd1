#ifndef KERNELC_TILE_SCHEDULEOPS_TD
#define KERNELC_TILE_SCHEDULEOPS_TD

// The ops in which a schedule is written.

include "kernelc/Dialect/Tile/IR/TileOps.td"

class Tile_OrderedOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, traits # [MemoryEffects<[MemRead, MemWrite]>]>;

def Tile_ChannelValue : Type<CPred<"::llvm::isa<::kernelc::tile::ChannelType>($_self)">, "a channel",
                             "::kernelc::tile::ChannelType">,
                        BuildableType<"$_builder.getType<::kernelc::tile::ChannelType>()">;

def Tile_Message : AnyTypeOf<[I1, I8, I16, I32, I64, F16, BF16, F32, F64]>;

def Tile_AwaitOp : Tile_OrderedOp<"await", [AttrSizedOperandSegments]> {
  let summary = "waits for all but the latest `pending` asynchronous products";
  let description = [{
    Passes on the sums that are then finished. Those products have been reading the tiles in
    `reads` until now. If `pinned`, the work before it is to overlap them, and must stay before it.

    ```mlir
    %done = tile.await 0 (%sum : !tile.tile<128x256 of f32>) -> !tile.tile<128x256 of f32>
    ```
  }];
  let arguments = (ins I32Attr:$pending, Variadic<Tile_Tile>:$sums, Variadic<Tile_Tile>:$reads,
                       UnitAttr:$pinned);
  let results = (outs Variadic<Tile_Tile>:$results);
  let assemblyFormat = [{
    $pending (` ` `(` $sums^ `:` qualified(type($sums)) `)` `->` qualified(type($results)))?
    (`reads` `(` $reads^ `:` qualified(type($reads)) `)`)? attr-dict
  }];
  let hasVerifier = 1;
}

def Tile_TurnOp : Tile_OrderedOp<"turn"> {
  let summary = "waits for this warpgroup's turn at the tensor cores, or with `ends` passes it on";
  let description = [{
    Only a hint: no result depends on it.

    ```mlir
    tile.turn
    %scores = tile.mma ...
    tile.turn ends
    ```
  }];
  let arguments = (ins UnitAttr:$ends);
  let assemblyFormat = "(`ends` $ends^)? attr-dict";
}

def Tile_PlaceOp : Tile_OrderedOp<"place"> {
  let summary = "says which piece of the outputs the code after it works on";
  let description = [{
    ```mlir
    tile.place [%row, %column]
    ```
  }];
  let arguments = (ins Variadic<I64>:$indices);
  let assemblyFormat = "`[` $indices `]` attr-dict";
}

def Tile_ShareOp : Tile_Op<"share", [Pure]> {
  let summary = "this block's part of a piece's `count` iterations, until `tile-persist` replaces it";
  let description = [{
    Gives the first iteration, the end, how many blocks before this one have a part too, and how far
    apart those are in the grid.

    ```mlir
    %first, %end, %earlier, %pitch = tile.share %count
    ```
  }];
  let arguments = (ins I64:$count);
  let results = (outs I64:$first, I64:$end, I32:$earlier, I32:$pitch);
  let assemblyFormat = "$count attr-dict";
}

def Tile_JoinSharesOp : Tile_OrderedOp<"join_shares", [RangedTypesMatchWith<
    "expected results like the sums", "sums", "totals", "$_self">]> {
  let summary = "adds up the sums of the blocks that share a piece, in the one that `finishes` it";
  let description = [{
    The others send theirs, and their results mean nothing. `earlier` and `pitch` are from `tile.share`.

    ```mlir
    %total = tile.join_shares (%sum) finishes %last after %earlier by %pitch : !tile.tile<128x256 of f32>
    ```
  }];
  let arguments = (ins Variadic<Tile_Tile>:$sums, I1:$finishes, I32:$earlier, I32:$pitch);
  let results = (outs Variadic<Tile_Tile>:$totals);
  let assemblyFormat = [{
    `(` $sums `)` `finishes` $finishes `after` $earlier `by` $pitch attr-dict `:` qualified(type($sums))
  }];
}

def Tile_JoinBlocksOp : Tile_OrderedOp<"join_blocks", [SingleBlock]> {
  let summary = "folds each element over the blocks of the cluster, in their order";
  let description = [{
    The body is that of `tile.reduce`. With `for_first`, only the first block's results mean anything.

    ```mlir
    %total = tile.join_blocks (%sum) : (!tile.tile<8 of f32>) -> !tile.tile<8 of f32> { ... }
    ```
  }];
  let arguments = (ins Variadic<Tile_Tile>:$tiles, UnitAttr:$for_first);
  let results = (outs Variadic<Tile_Tile>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "`(` $tiles `)` attr-dict `:` functional-type(operands, results) $region";
  let hasVerifier = 1;
}

def Tile_RolesOp : Tile_Op<"roles", [RecursiveMemoryEffects, NoTerminator, SingleBlock]> {
  let summary = "runs each region in `threads` of its own";
  let description = [{
    The first region has the kernel's threads. The others only serve channels. One of a single
    thread still takes a warp.

    ```mlir
    tile.roles [256, 1] {
      %slot = tile.acquire %channel
    }, {
      %slot = tile.reserve %channel expects 4096
    }
    ```
  }];
  let arguments = (ins DenseI32ArrayAttr:$threads);
  let regions = (region VariadicRegion<SizedRegion<1>>:$roles);
  let assemblyFormat = "$threads $roles attr-dict";
  let hasVerifier = 1;
}

def Tile_ChannelOp : Tile_Op<"channel", [HasParent<"::kernelc::simt::KernelOp">]> {
  let summary = "a ring of `slots` in shared memory, through which fetched tiles reach their users";
  let description = [{
    Slots are reserved, acquired and released in one order. `tile-plan-memory` chooses how many there
    are, and gives the op its `tile.scratch`.

    ```mlir
    %channel = tile.channel "a" of 49152 {slots = 4 : i32}
    ```
  }];
  let arguments = (ins StrAttr:$source_name, I64Attr:$slot_bytes, DefaultValuedAttr<I32Attr, "1">:$slots);
  let results = (outs Res<Tile_ChannelValue, "", [MemAlloc]>:$result);
  let assemblyFormat = "$source_name `of` $slot_bytes attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// How many threads copy to each slot.
    uint32_t countCopiers();
    bool usesTMA();
    /// Whether only scalars go through it, from a role of their own to all the others.
    bool isScouted() { return getSlotBytes() == 0; }
    /// The most scalars that go with a slot.
    uint32_t countMessages();
    bool usesMulticast();
  }];
}

def Tile_ReserveOp : Tile_OrderedOp<"reserve"> {
  let summary = "waits until a channel's next slot is free, and gives its number";
  let description = [{
    In the role that drives the TMA unit, it `expects` the bytes that this will copy to the slot. A
    scout `sends` scalars instead, which the acquire receives.

    ```mlir
    %slot = tile.reserve %channel expects 4096
    %other = tile.reserve %scouted expects 0 sends %group : i32
    ```
  }];
  let arguments = (ins Tile_ChannelValue:$channel, OptionalAttr<I32Attr>:$bytes,
                       Variadic<Tile_Message>:$sent);
  let results = (outs I32:$slot);
  let assemblyFormat = "$channel (`expects` $bytes^)? (`sends` $sent^ `:` type($sent))? attr-dict";
}

def Tile_FetchOp : Tile_OrderedOp<"fetch"> {
  let summary = "starts copying a tile of a slice into a slot, padded with zeros";
  let description = [{
    The indices are those of a `tile.load` from an input, or of a `tile.gather`. With `multicast`, the
    other block of a cluster fetches the same tile, so that they take turns to copy it for both.

    ```mlir
    tile.fetch %a[%i, %k] to %channel[%slot] + 0 as !tile.tile<64x32 of f16> by <threads = 0>
        : !simt.buffer<input, ?x? of 2>, i64, i64
    ```
  }];
  let arguments = (ins Tile_Buffer:$buffer, Variadic<AnyTypeOf<[I64, Tile_Tile]>>:$indices,
                       Tile_ChannelValue:$channel, I32:$slot, I32Attr:$offset,
                       TypeAttrOf<Tile_Tile>:$tile, Tile_FetcherAttr:$fetcher, UnitAttr:$by_element,
                       OptionalAttr<Tile_RunAttr>:$run, UnitAttr:$multicast);
  let assemblyFormat = [{
    (`by_element` $by_element^)? $buffer `[` $indices `]` `to` $channel `[` $slot `]` `+` $offset
    `as` $tile `by` $fetcher attr-dict `:` qualified(type($buffer)) `,` type($indices)
  }];
  let hasVerifier = 1;
}

def Tile_CommitOp : Tile_OrderedOp<"commit"> {
  let summary = "ends this thread's copies to a slot";
  let description = [{
    ```mlir
    tile.commit %channel[%slot]
    ```
  }];
  let arguments = (ins Tile_ChannelValue:$channel, I32:$slot);
  let assemblyFormat = "$channel `[` $slot `]` attr-dict";
}

def Tile_AcquireOp : Tile_OrderedOp<"acquire"> {
  let summary = "waits until a channel's next slot is full, and gives its number";
  let description = [{
    It `fences` if warpgroups are to read what threads have copied.

    ```mlir
    %slot = tile.acquire %channel
    %other, %group = tile.acquire %scouted : i32
    ```
  }];
  let arguments = (ins Tile_ChannelValue:$channel, UnitAttr:$fences);
  let results = (outs I32:$slot, Variadic<Tile_Message>:$received);
  let assemblyFormat = "$channel (`fences` $fences^)? attr-dict (`:` type($received)^)?";
}

def Tile_StagedOp : Tile_Op<"staged", [Pure]> {
  let summary = "a tile in a slot";
  let description = [{
    ```mlir
    %t = tile.staged %channel[%slot] + 0 : !tile.tile<32 of f32, #tile.shared<[4, 8, 16, 32, 64]>>
    ```
  }];
  let arguments = (ins Tile_ChannelValue:$channel, I32:$slot, I32Attr:$offset);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$channel `[` $slot `]` `+` $offset attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def Tile_ReleaseOp : Tile_OrderedOp<"release"> {
  let summary = "frees the oldest acquired slot of a channel, if more than `keep` are held";
  let description = [{
    It `fences` if threads have read what the TMA unit is to overwrite.

    ```mlir
    tile.release %channel keep 1
    ```
  }];
  let arguments = (ins Tile_ChannelValue:$channel, I32Attr:$keep, UnitAttr:$fences);
  let assemblyFormat = "$channel `keep` $keep (`fences` $fences^)? attr-dict";
}

#endif
