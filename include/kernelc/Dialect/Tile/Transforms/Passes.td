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

def SpecializePass : Tile_Pass<"specialize"> {
  let summary = "Chooses each kernel's threads, and adds a form for dense, aligned tensors";
  let description = [{
    ```mlir
    simt.kernel @k   =>   simt.kernel @k$dense attributes {block = array<i32: 128, 1, 1>, form_of = "k"}
                          simt.kernel @k attributes {block = array<i32: 128, 1, 1>}
    ```
  }];
}

def PipelinePass : Tile_Pass<"pipeline"> {
  let summary = "Fetches the operands of `tile.mma` some iterations ahead";
  let description = [{
    Each load gets a ring of stages in shared memory. Fetching past a loop's end is harmless, since
    what lies outside a tensor is never read.

    ```
    for k:                     prefetch 0; prefetch 1
      a = load k        =>     for k:
      mma a                      wait; barrier; prefetch k + 2
                                 a = staged k; mma a
    ```
  }];
  let options = [
    Option<"sharedBytes", "shared-bytes", "int64_t", "98304", "The most that one loop's rings may take">,
  ];
}

def InsertBarriersPass : Tile_Pass<"insert-barriers"> {
  let summary = "Packs a lowered kernel's shared arrays, and orders its conflicting accesses";
  let description = [{
    Arrays whose lives do not overlap share memory.

    ```mlir
    tile.touch writes %s           simt.store ...
    simt.store ...          =>     simt.barrier
    tile.touch %s                  simt.load ...
    simt.load ...
    ```
  }];
}

#endif
