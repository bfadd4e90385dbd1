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

def FindGroupsPass : Tile_Pass<"find-groups"> {
  let summary = "Finds the group and the rows of a ragged output's piece";
  let description = [{
    The launch makes enough runs for any offsets. Each searches them, and one that finds no piece
    does nothing.

    ```mlir
    %g, %b, %e, %f = tile.group %c   =>   %g, %b, %e, ... = scf.while ...
    tile.store ...                        scf.if %g_is_a_group { tile.store ... }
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

def CountLoopsPass : Tile_Pass<"count-loops"> {
  let summary = "Puts loops in one form";
  let description = [{
    A loop whose signed counter moves towards a fixed bound by a constant becomes an `scf.for` over its
    number of iterations, whatever its comparison. A tile of indices that grows by a scalar in each
    iteration is computed from that number.

    ```
    while j <= m: ...; j += 2   =>   for i < (m - j) / 2 + 1: ...; j += 2
    ```
  }];
}

def JoinReadsPass : Tile_Pass<"join-reads"> {
  let summary = "Makes one gather of the reads from one input that a `concat` joins";
  let description = [{
    Only in kernels with products, whose operands then reach shared memory in one piece.

    ```
    select(c, load a[i], load a[j])   =>   gather a[select(c, rows of i, rows of j)]
    ```
  }];
}

def NarrowFloatsPass : Tile_Pass<"narrow-floats"> {
  let summary = "Computes in 16 bits what is rounded to those anyway, where the result is the same";
  let description = [{
    That is one sum, difference or product of floats that came from 16 bits or from small integers.
    Two elements then share each instruction and each register.

    ```
    bf16(float((w & 15) - 8) * float(scale))   =>   (bits(0x4300 + (w & 15)) - 136) * scale
    ```
  }];
}

def FindRunsPass : Tile_Pass<"find-runs"> {
  let summary = "Finds which elements of each gather and scatter are neighbours";
  let description = [{
    The index analysis gives each its `run`, and a scatter its `box`. A gather of one aligned box becomes
    a load.

    ```mlir
    tile.gather %a[%rows, %iota] ...   =>   tile.gather %a[%rows, %iota] {run = #tile.run<length = 64, multiple = 64>} ...
    ```
  }];
}

def SpecializePass : Tile_Pass<"specialize"> {
  let summary = "Chooses each kernel's threads, and adds forms for dense tensors";
  let description = [{
    A slice that moves only a trifle beside the others is asked nothing in any form.

    ```mlir
    simt.kernel @k   =>   simt.kernel @k$dense attributes {block = array<i32: 128, 1, 1>, form_of = @k}
                          simt.kernel @k$unaligned attributes {block = array<i32: 128, 1, 1>, form_of = @k}
                          simt.kernel @k attributes {block = array<i32: 128, 1, 1>}
    ```
  }];
  let options = [Option<"dense", "dense", "bool", "true", "Add forms for dense tensors">,
                 Option<"unaligned", "unaligned", "bool", "true",
                        "Add a form for dense rows that are not aligned">];
}

def AddTMAFormPass : Tile_Pass<"add-tma-form"> {
  let summary = "Replaces the dense form by one with roles, or notes why not";
  let description = [{
    Does nothing unless the target has `tma`. It chooses which products are computed as their
    transposes, which run on warpgroups, and which tiles are fetched. To rank the choices, it takes a
    copy through `tile-assign-layouts`, `tile-schedule` and `tile-plan-memory` for each.

    ```mlir
    simt.kernel @k$dense   =>   simt.kernel @k$tma attributes {tile.form = #tile.form<tma>}
                                  %a = tile.load ... {fetcher = #tile.fetcher<threads = 0>}
                                  %d = tile.mma %a, %b, %c {warpgroups}
    ```
  }];
}

def ChooseCopiesPass : Tile_Pass<"choose-copies"> {
  let summary = "In a dense form, marks the operands that a loop's own threads can fetch ahead";
  let description = [{
    Their places may depend on counters, tables and gathered indices. Does nothing for a target without
    `async_copy`.

    ```mlir
    %a = tile.load ...   =>   %a = tile.load ... {fetcher = #tile.fetcher<threads = 128>}
    ```
  }];
}

def GroupLoadsPass : Tile_Pass<"group-loads"> {
  let summary = "Moves loads of inputs ahead of the work on earlier ones";
  let description = [{
    Only in kernels without products, and as far as registers allow.

    ```
    a = load; x = cast a; b = load   =>   a = load; b = load; x = cast a
    ```
  }];
}

def AssignLayoutsPass : Tile_Pass<"assign-layouts"> {
  let summary = "Gives each tile a layout, and each store a way out";
  let description = [{
    Products, reductions, scans and control flow fix their results' layouts. What comes from inputs and
    counters is computed anew for each layout in which it is wanted. All else gets a `tile.convert`.

    ```mlir
    %t = tile.iota 0 : !tile.tile<32 of i32>   =>   %t = tile.iota 0 : !tile.tile<32 of i32, #tile.registers<[], [1, 2, 4, 8, 16]>>
    ```
  }];
}

def SchedulePass : Tile_Pass<"schedule"> {
  let summary = "Orders each block's work so that products run under the rest, and adds channels";
  let description = [{
    For a loop it enumerates the orders of the products, which of them run an iteration late, and
    whether they may stay in flight across iterations. List scheduling places the other ops and the
    waits. The fastest schedule that fits in registers wins.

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

def FormClustersPass : Tile_Pass<"form-clusters"> {
  let summary = "Has a cluster of blocks carry out each run, for `tile.split` and `tile.spread`";
  let description = [{
    The blocks share the iterations of a loop that only adds to its accumulators, or the last axis of
    the widest tiles. Either is legal because the order of a sum or a reduction is the compiler's choice.

    ```
    for k in 0..n: sum += ...   =>   for k in share(rank): sum += ...
    store sum                        total = tile.join_blocks sum; if rank == 0: store total
    ```
  }];
}

def PersistPass : Tile_Pass<"persist"> {
  let summary = "Has each block of a form with TMA work through many pieces";
  let description = [{
    The order keeps the pieces in progress close together, for the L2 cache and each GPC. If the work grows along
    an axis, it pairs long pieces with short ones. Otherwise, it marks the fetches that two
    neighbouring pieces share as `multicast`. A grid that the launch gives keeps its order. With a
    `tile.share`, the loops of the last wave's pieces are dealt out to all blocks.

    ```
    i = tile.index c, 0   =>   for n from block by blocks:
    ...                          i, j = order(n); tile.place [i, j]
                                 ...
    ```
  }];
}

def RelayScalarsPass : Tile_Pass<"relay-scalars"> {
  let summary = "Gives the loops that search the inputs to a scout";
  let description = [{
    A loop of scalars, such as one that finds a row's group, would hold up each piece. The scout is a
    role that runs it for later pieces, and sends what it finds through a channel without tiles.

    ```
    g = while ...: ...           g = while ...: ...
    use g                  =>    reserve c sends g; r = acquire c; release c
                                 use r
    ```
  }];
}

def PlanMemoryPass : Tile_Pass<"plan-memory"> {
  let summary = "Shares out a form's shared memory";
  let description = [{
    Ops whose lives do not overlap share bytes, and an epilogue's inputs borrow the slots of the loop's
    channel. What is left goes to deeper channels, and then to the buffers of stores.

    ```mlir
    tile.channel "a" of 49152   =>   tile.channel "a" of 49152 {slots = 4 : i32, tile.scratch = #tile.range<...>}
    ```
  }];
}

def ValidatePass : Tile_Pass<"validate"> {
  let summary = "Checks the protocol of each form with TMA";
  let description = [{
    On every path, no slot is read unless it is held, none is released under a product in flight, no sum
    is read before its wait, and no acquire needs a release that is still to come.

    ```
    t = staged (acquire c); d = mma async t; release c   =>   error
    ```
  }];
}

def SplitRolesPass : Tile_Pass<"split-roles"> {
  let summary = "Moves the fetches of a form with TMA to roles of their own";
  let description = [{
    Each loader repeats the code that its fetches need, so any control flow will do.

    ```
    for k:                             roles: for k:                  , for k:
      fetch k to (reserve c)     =>             a = staged (acquire c)    fetch k to (reserve c)
      a = staged (acquire c)                    mma a; release c
      mma a; release c
    ```
  }];
}

def PipelinePass : Tile_Pass<"pipeline"> {
  let summary = "In any other form, moves the fetches some iterations ahead";
  let description = [{
    This is the other lowering of a channel: `cp.async` groups and a barrier.

    ```
    for k:                             fetch 0; fetch 1
      fetch k to (reserve c)     =>    for k:
      mma (staged (acquire c))           wait; barrier; fetch k + 2
                                         mma (staged k)
    ```
  }];
}

def InsertBarriersPass : Tile_Pass<"insert-barriers"> {
  let summary = "Orders a lowered kernel's conflicting accesses";
  let description = [{
    ```mlir
    tile.touch writes ...          simt.store ...
    simt.store ...          =>     simt.barrier block
    tile.touch ...                 simt.load ...
    simt.load ...
    ```
  }];
}

def LowerRolesPass : Tile_Pass<"lower-roles"> {
  let summary = "Gives the roles their warps and registers";
  let description = [{
    Runs after `tile-insert-barriers`. The consumers' barriers and turns become named barriers.

    ```
    roles [256, 1]   =>   if thread < 256: ... else if thread < 288 and elect: ...
    ```
  }];
}

def PrecomputePass : Tile_Pass<"precompute"> {
  let summary = "Leaves to the host the arithmetic that is the same for a whole launch";
  let description = [{
    In a TMA form, one thread's divisions stand between the launch and its first load. A division by such
    a value becomes a multiplication.

    ```
    block / (rows * columns)   =>   m, l = precompute { reciprocal(rows * columns) }; shift(high(block * m), l)
    ```
  }];
}

#endif
