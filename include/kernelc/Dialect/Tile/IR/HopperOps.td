#ifndef KERNELC_TILE_HOPPEROPS_TD
#define KERNELC_TILE_HOPPEROPS_TD

// The ops of a kernel's form for Hopper. A ring is a `simt.shared` with the attribute `tile.ring`,
// whose type is that of one slot until `tile-lower-rings` has chosen how many there are.

include "kernelc/Dialect/Tile/IR/TileOps.td"

class Tile_OrderedOp<string mnemonic> : Tile_Op<mnemonic, [MemoryEffects<[MemRead, MemWrite]>]>;

def Tile_AwaitOp : Tile_OrderedOp<"await"> {
  let summary = "waits for all but the latest `pending` asynchronous products";
  let description = [{
    Passes on the sums that are then finished.

    ```mlir
    %done = tile.await 0 (%sum) : (!tile.tile<128x256 of f32>) -> !tile.tile<128x256 of f32>
    ```
  }];
  let arguments = (ins I32Attr:$pending, Variadic<Tile_Tile>:$sums);
  let results = (outs Variadic<Tile_Tile>:$results);
  let assemblyFormat = "$pending ` ` `(` $sums `)` attr-dict `:` functional-type(operands, results)";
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

def Tile_RolesOp : Tile_Op<"roles", [RecursiveMemoryEffects, NoTerminator, SingleBlock]> {
  let summary = "runs the first region in the kernel's threads, and the second in one more thread";
  let description = [{
    The second only fills the rings, with `tile.reserve` and `tile.fetch`.

    ```mlir
    tile.roles {
      %slot = tile.acquire %ring : !simt.buffer<shared, 4096 of 1>
    } producer {
      tile.reserve %ring, 4096 : !simt.buffer<shared, 4096 of 1>
    }
    ```
  }];
  let regions = (region SizedRegion<1>:$consumer, SizedRegion<1>:$producer);
  let assemblyFormat = "$consumer `producer` $producer attr-dict";
}

def Tile_ReserveOp : Tile_OrderedOp<"reserve"> {
  let summary = "waits until a ring's next slot is free, and says how many bytes will fill it";
  let description = [{
    ```mlir
    tile.reserve %ring, 4096 : !simt.buffer<shared, 4096 of 1>
    ```
  }];
  let arguments = (ins Tile_Buffer:$ring, I32Attr:$bytes);
  let assemblyFormat = "$ring `,` $bytes attr-dict `:` qualified(type($ring))";
}

def Tile_FetchOp : Tile_OrderedOp<"fetch"> {
  let summary = "starts copying a tile of an input into the slot that was reserved last";
  let description = [{
    Like `tile.prefetch`, but by the TMA unit. With `multicast`, the other block of a cluster
    fetches the same tile, so that each copies half of it for both.

    ```mlir
    tile.fetch %a[%i, %k] to %ring + 0 as !tile.tile<64x32 of f16>
        : !simt.buffer<input, ?x? of 2>, !simt.buffer<shared, 4096 of 1>
    ```
  }];
  let arguments = (ins Tile_Buffer:$buffer, Variadic<I64>:$indices, Tile_Buffer:$ring, I32Attr:$offset,
                       TypeAttrOf<Tile_Tile>:$tile, UnitAttr:$by_element, UnitAttr:$multicast);
  let assemblyFormat = [{
    (`by_element` $by_element^)? $buffer `[` $indices `]` `to` $ring `+` $offset `as` $tile attr-dict
    `:` qualified(type($buffer)) `,` qualified(type($ring))
  }];
}

def Tile_AcquireOp : Tile_OrderedOp<"acquire"> {
  let summary = "waits until a ring's next slot is full, and gives its offset";
  let description = [{
    ```mlir
    %slot = tile.acquire %ring : !simt.buffer<shared, 4096 of 1>
    ```
  }];
  let arguments = (ins Tile_Buffer:$ring);
  let results = (outs I32:$result);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

def Tile_ReleaseOp : Tile_OrderedOp<"release"> {
  let summary = "frees the oldest acquired slot of a ring, if more than `keep` are held";
  let description = [{
    ```mlir
    tile.release %ring keep 1 : !simt.buffer<shared, 4096 of 1>
    ```
  }];
  let arguments = (ins Tile_Buffer:$ring, I32Attr:$keep);
  let assemblyFormat = "$ring `keep` $keep attr-dict `:` qualified(type($ring))";
}

#endif
