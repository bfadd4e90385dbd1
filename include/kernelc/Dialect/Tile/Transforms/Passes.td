#ifndef KERNELC_TILE_PASSES_TD
#define KERNELC_TILE_PASSES_TD

include "mlir/Pass/PassBase.td"

// Each leaves SIMT kernels alone.
class Tile_Pass<string name> : Pass<"tile-" # name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::kernelc::tile::TileDialect"];
}

def RaiseMarkersPass : Tile_Pass<"raise-markers"> {
  let summary = "Gives tile handles their types, and markers their ops";
  let description = [{
    The scalar code between a "begin" and an "end" becomes a body. Reports shapes that do not fit,
    and whatever a tile kernel may not do.

    ```mlir
    %h = tile.marker "iota"(%code, %c0) : (i64, i32) -> i64   =>   %t = tile.iota 0 : !tile.tile<8 of i32>
    ```
  }];
}

def UnifyScalarsPass : Tile_Pass<"unify-scalars"> {
  let summary = "Makes all threads of a run agree on its scalars";
  let description = [{
    Local arrays start as zeros, and a shift's count is clamped. Where a branch, a loop or a tile's
    place depends on a value that the optimiser has a say in, such as a comparison of a sum that may
    be fused, all threads take the first one's.

    ```mlir
    %c = arith.cmpf olt, %sum, %x : f32   =>   %t = tile.map [1] () ... { tile.yield %bits_of_c : i64 }
    scf.if %c { tile.store ... }               %bits = tile.item %t : !tile.tile<1 of u64> -> i64
    ```
  }];
}

def SpecializePass : Tile_Pass<"specialize"> {
  let summary = "Chooses each kernel's threads, and adds a form for dense, aligned tensors";
  let description = [{
    ```mlir
    simt.kernel @k   =>   simt.kernel @k$dense attributes {block = array<i32: 128, 1, 1>, form_of = @k}
                          simt.kernel @k attributes {block = array<i32: 128, 1, 1>}
    ```
  }];
}

def AddHopperFormPass : Tile_Pass<"add-hopper-form"> {
  let summary = "Adds a form that loads by TMA and multiplies by warpgroups, or notes why not";
  let description = [{
    Does nothing unless the target has `tma`, `clusters` and `warpgroups`.

    ```mlir
    simt.kernel @k$dense   =>   simt.kernel @k$hopper attributes {tile.hopper}
                                  %a = tile.load ... {fetched}
                                  %d = tile.mma %a, %b, %c {warpgroups}
                                simt.kernel @k$dense
    ```
  }];
}

def OverlapProductsPass : Tile_Pass<"overlap-products"> {
  let summary = "Keeps warpgroups' products in flight while other work goes on";
  let description = [{
    A loop that only accumulates waits for each product a turn later. In a loop where one product
    feeds another, the second is put off to the next turn, and runs under the work between the two.

    ```
    for k:                for k:                   for i:                  s = mma q, key 0; p = f(s)
      d = mma a, b, d  =>   d = mma async a, b, d    s = mma q, key i  =>  for i from 1:
                            await 1                  p = f(s)                s = mma async q, key i
                          d = await 0 (d)            o = mma p, v i, o       o = mma async p, v i - 1, o
                                                                             p = f(await 1 (s))
                                                                             o = await 0 (o)
                                                                           o = mma p, v last, o
    ```
  }];
}

def PersistPass : Tile_Pass<"persist"> {
  let summary = "Has each block of a form for Hopper work through many pieces";
  let description = [{
    The order keeps the pieces in progress close together, for the L2 cache. If the work grows along
    an axis, it pairs long pieces with short ones. Otherwise, it marks the loads that two
    neighbouring pieces share as `multicast`.

    ```
    i = tile.index c, 0   =>   for n from block by blocks:
    ...                          i, j = order(n); tile.place [i, j]
                                 ...
    ```
  }];
}

def SplitRolesPass : Tile_Pass<"split-roles"> {
  let summary = "Moves the `fetched` loads to a producer thread, which hands them over in rings";
  let description = [{
    The producer repeats the scalar code that the loads need, so any control flow will do.

    ```
    for k:                  roles: for k:                         producer: for k:
      a = load k     =>              a = staged (acquire ring)                reserve ring
      mma a                          mma a; release ring                      fetch k to ring
    ```
  }];
}

def LowerRingsPass : Tile_Pass<"lower-rings"> {
  let summary = "Gives the rings the shared memory that is left, and the roles their warps";
  let description = [{
    Runs after `tile-insert-barriers`. Each slot gets a barrier for being full and one for being
    empty. A form whose rings do not fit is dropped, and one that fits replaces the dense form.

    ```mlir
    %slot = tile.acquire %ring   =>   simt.mbarrier_wait %barriers[%full], %parity
    ```
  }];
}

def PipelinePass : Tile_Pass<"pipeline"> {
  let summary = "Fetches the operands of `tile.mma` some iterations ahead";
  let description = [{
    Each load gets a ring of stages in shared memory. Fetching past a loop's end is harmless, since
    what lies outside a tensor is never read. Does nothing for a target without `async_copy`.

    ```
    for k:                     prefetch 0; prefetch 1
      a = load k        =>     for k:
      mma a                      wait; barrier; prefetch k + 2
                                 a = staged k; mma a
    ```
  }];
}

def InsertBarriersPass : Tile_Pass<"insert-barriers"> {
  let summary = "Packs a lowered kernel's shared arrays, and orders its conflicting accesses";
  let description = [{
    Arrays whose lives do not overlap share memory.

    ```mlir
    tile.touch writes %s           simt.store ...
    simt.store ...          =>     simt.barrier block
    tile.touch %s                  simt.load ...
    simt.load ...
    ```
  }];
}

#endif
