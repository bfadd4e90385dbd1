#ifndef KERNELC_TILE_OPS_TD
#define KERNELC_TILE_OPS_TD

include "kernelc/Dialect/Tile/IR/TileBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Tile_Op<string mnemonic, list<Trait> traits = []> : Op<Tile_Dialect, mnemonic, traits>;

def Tile_Buffer : Type<CPred<"::llvm::isa<::kernelc::simt::BufferType>($_self)">, "a buffer",
                       "::kernelc::simt::BufferType">;

def Tile_MarkerOp : Tile_Op<"marker"> {
  let summary = "a call of `__kc_tile_<callee>`, until `tile-raise-markers` replaces it";
  let description = [{
    ```mlir
    %handle = tile.marker "iota"(%type, %axis) : (i64, i32) -> i64
    ```
  }];
  let arguments = (ins StrAttr:$callee, Variadic<AnyType>:$arguments);
  let results = (outs Optional<I64>:$result);
  let assemblyFormat = "$callee `` `(` $arguments `)` attr-dict `:` functional-type(operands, results)";
}

def Tile_IndexOp : Tile_Op<"index", [Pure]> {
  let summary = "this run's place among the pieces of a partitioned output";
  let description = [{
    ```mlir
    %row = tile.index %c, 0 : !simt.buffer<tile, ?x? of 4>
    ```
  }];
  let arguments = (ins Tile_Buffer:$output, I32Attr:$axis);
  let results = (outs I64:$result);
  let assemblyFormat = "$output `,` $axis attr-dict `:` qualified(type($output))";
  let hasVerifier = 1;
}

def Tile_GroupOp : Tile_Op<"group", [Pure]> {
  let summary = "this run's group of a ragged output, until `tile-find-groups` replaces it";
  let description = [{
    Gives the group's number, its first row, its end, and the first row of the piece.

    ```mlir
    %group, %begin, %end, %first = tile.group %c : !simt.buffer<tile, ?x? of 4>
    ```
  }];
  let arguments = (ins Tile_Buffer:$output);
  let results = (outs I64:$number, I64:$begin, I64:$end, I64:$first);
  let assemblyFormat = "$output attr-dict `:` qualified(type($output))";
  let hasVerifier = 1;
}

def Tile_IotaOp : Tile_Op<"iota", [Pure]> {
  let summary = "each element's coordinate along an axis";
  let description = [{
    ```mlir
    %columns = tile.iota 1 : !tile.tile<8x32 of i32>
    ```
  }];
  let arguments = (ins I32Attr:$axis);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$axis attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_Op<"load", [AttrSizedOperandSegments]> {
  let summary = "reads a tile of an input, or of this run's piece of an output";
  let description = [{
    The indices count tiles, or elements with `by_element`, from the start of the input or of the
    piece. Elements outside it are `pad`. With a `fetcher` it is to become a `tile.fetch`. `rows` are
    the first row and the end of a ragged output's piece.

    ```mlir
    %t = tile.load %a[%i, %j] pad %zero : !simt.buffer<input, ?x? of 4>, f32 -> !tile.tile<8x32 of f32>
    ```
  }];
  let arguments = (ins Arg<Tile_Buffer, "", [MemRead]>:$buffer, Variadic<I64>:$indices,
                       Variadic<I64>:$rows, AnyType:$pad, UnitAttr:$by_element, OptionalAttr<Tile_FetcherAttr>:$fetcher);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    (`by_element` $by_element^)? $buffer `[` $indices `]` (`rows` `[` $rows^ `]`)? `pad` $pad attr-dict
    `:` qualified(type($buffer)) `,` type($pad) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store", [AttrSizedOperandSegments]> {
  let summary = "writes a tile to this run's piece of an output, dropping what lies outside";
  let description = [{
    It goes by the TMA unit in `boxes`, or if `rolled` through shared memory in a loop, or else
    straight from registers. `rows` are as for `tile.load`.

    ```mlir
    tile.store %t, %c[%c0, %j] : !tile.tile<8x32 of f32>, !simt.buffer<tile, ?x? of 4>
    ```
  }];
  let arguments = (ins Tile_Tile:$value, Arg<Tile_Buffer, "", [MemWrite]>:$buffer, Variadic<I64>:$indices,
                       Variadic<I64>:$rows, OptionalAttr<Tile_BoxesAttr>:$boxes, UnitAttr:$rolled);
  let assemblyFormat = [{
    $value `,` $buffer `[` $indices `]` (`rows` `[` $rows^ `]`)? attr-dict
    `:` qualified(type($value)) `,` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def Tile_GatherOp : Tile_Op<"gather"> {
  let summary = "reads the elements of an input at tiles of indices";
  let description = [{
    The indices broadcast to the result. Elements outside the input are `pad`. With a `fetcher` it is
    to become a `tile.fetch`.

    ```mlir
    %t = tile.gather %a[%rows, %columns] pad %zero : !simt.buffer<input, ?x? of 4>,
        (!tile.tile<8x1 of i32>, !tile.tile<32 of i32>), f32 -> !tile.tile<8x32 of f32>
    ```
  }];
  let arguments = (ins Arg<Tile_Buffer, "", [MemRead]>:$buffer, Variadic<Tile_Tile>:$indices, AnyType:$pad,
                       OptionalAttr<Tile_RunAttr>:$run, OptionalAttr<Tile_FetcherAttr>:$fetcher);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $buffer `[` $indices `]` `pad` $pad attr-dict `:` qualified(type($buffer)) `,`
    ` ` `(` qualified(type($indices)) `)` `,` type($pad) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_ScatterOp : Tile_Op<"scatter"> {
  let summary = "stores a tile at tiles of indices, or with `adds` adds it atomically";
  let description = [{
    The indices broadcast to the value. Elements outside the slice are dropped. The result, if there
    is one, has what was there before an addition. With `box`, each aligned part of the tile with
    those extents, less the ones, is an aligned box of the slice. `boxes` is as for `tile.store`.

    ```mlir
    tile.scatter adds %t, %y[%rows, %columns] : !tile.tile<8x32 of f32>, !simt.buffer<atomic, ?x? of 4>,
        (!tile.tile<8x1 of i32>, !tile.tile<32 of i32>)
    ```
  }];
  let arguments = (ins UnitAttr:$adds, Tile_Tile:$value, Arg<Tile_Buffer, "", [MemRead, MemWrite]>:$buffer,
                       Variadic<Tile_Tile>:$indices, OptionalAttr<Tile_RunAttr>:$run,
                       OptionalAttr<DenseI64ArrayAttr>:$box, OptionalAttr<Tile_BoxesAttr>:$boxes);
  let results = (outs Optional<Tile_Tile>:$old);
  let assemblyFormat = [{
    (`adds` $adds^)? $value `,` $buffer `[` $indices `]` attr-dict `:` qualified(type($value)) `,`
    qualified(type($buffer)) `,` ` ` `(` qualified(type($indices)) `)` (`->` qualified(type($old))^)?
  }];
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def Tile_ConvertOp : Tile_Op<"convert", [Pure]> {
  let summary = "the same tile in another layout";
  let description = [{
    ```mlir
    %u = tile.convert %t : !tile.tile<32 of f32, #tile.shared<[4, 8, 16, 32, 64]>>
        -> !tile.tile<32 of f32, #tile.registers<[], [1, 2, 4, 8, 16]>>
    ```
  }];
  let arguments = (ins Tile_Tile:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` qualified(type($source)) `->` qualified(type($result))";
  let hasVerifier = 1;
}

def Tile_ReshapeOp : Tile_Op<"reshape", [Pure]> {
  let summary = "the same elements and padding in row-major order";
  let description = [{
    ```mlir
    %flat = tile.reshape %t : !tile.tile<8x32 of f32> -> !tile.tile<256 of f32>
    ```
  }];
  let arguments = (ins Tile_Tile:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` qualified(type($source)) `->` qualified(type($result))";
  let hasVerifier = 1;
}

def Tile_TakeOp : Tile_Op<"take", [Pure]> {
  let summary = "the source's elements at a tile of indices";
  let description = [{
    They wrap round at the source's size. This moves elements in ways that no layout can express,
    as a reshape does that shifts the padding.

    ```mlir
    %u = tile.take %t[%indices] : !tile.tile<8x24 of f32>, !tile.tile<192 of i32> -> !tile.tile<192 of f32>
    ```
  }];
  let arguments = (ins Tile_Tile:$source, Tile_Tile:$indices);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $source `[` $indices `]` attr-dict `:` qualified(type($source)) `,` qualified(type($indices))
    `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_PermuteOp : Tile_Op<"permute", [Pure]> {
  let summary = "makes the source's axis `order[i]` the result's axis `i`";
  let description = [{
    ```mlir
    %u = tile.permute %t [1, 0] : !tile.tile<8x32 of f32> -> !tile.tile<32x8 of f32>
    ```
  }];
  let arguments = (ins Tile_Tile:$source, DenseI32ArrayAttr:$order);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source $order attr-dict `:` qualified(type($source)) `->` qualified(type($result))";
  let hasVerifier = 1;
}

class Tile_BodyOp<string mnemonic, dag extra, string format>
    : Tile_Op<mnemonic, [RecursiveMemoryEffects, RecursivelySpeculatable, SingleBlock]> {
  let arguments = !con((ins Variadic<Tile_Tile>:$tiles), extra);
  let results = (outs Variadic<Tile_Tile>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = format # " `(` $tiles `)` attr-dict `:` functional-type(operands, results) $region";
  let hasVerifier = 1;
}

def Tile_MapOp : Tile_BodyOp<"map", 
    (ins DenseI64ArrayAttr:$shape, OptionalAttr<Tile_RegistersAttr>:$layout), "$shape"> {
  let summary = "runs scalar code for each element of a shape";
  let description = [{
    The tiles broadcast to `shape`. The body may read inputs, and write to scatter and atomic
    slices; if it writes, it runs exactly once for each element. It works in the layout of its
    results, or else in `layout`.

    ```mlir
    %twice = tile.map [8] (%t) : (!tile.tile<8 of f32>) -> !tile.tile<8 of f32> {
    ^bb0(%x: f32):
      %y = arith.addf %x, %x : f32
      tile.yield %y : f32
    }
    ```
  }];
  let builders = [OpBuilder<(ins "::mlir::TypeRange":$results, "::mlir::ValueRange":$tiles,
                                 "::mlir::DenseI64ArrayAttr":$shape), [{
    build($_builder, $_state, results, tiles, shape, RegistersAttr());
  }]>];
  let extraClassDeclaration = [{
    /// The slices that the body writes.
    ::llvm::SmallVector<::mlir::Value> getWrittenSlices();
  }];
}

def Tile_ReduceOp : Tile_BodyOp<"reduce", (ins I32Attr:$axis), "$axis"> {
  let summary = "folds an axis to extent 1, in any order";
  let description = [{
    The body takes one element of each tile, then another of each.

    ```mlir
    %sum = tile.reduce 0 (%t) : (!tile.tile<8 of f32>) -> !tile.tile<1 of f32> {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tile.yield %c : f32
    }
    ```
  }];
}

def Tile_ScanOp : Tile_BodyOp<"scan", (ins I32Attr:$axis), "$axis"> {
  let summary = "the inclusive scan along an axis";
  let description = [{
    The body is that of `tile.reduce`, and gets the earlier elements first.

    ```mlir
    %sums = tile.scan 0 (%t) : (!tile.tile<8 of f32>) -> !tile.tile<8 of f32> { ... }
    ```
  }];
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, Terminator, ParentOneOf<["MapOp", "ReduceOp", "ScanOp", "JoinBlocksOp"]>]> {
  let summary = "ends a body with one element of each result";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Tile_MmaOp : Tile_Op<"mma", [AllTypesMatch<["sum", "result"]>,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>, DeclareOpInterfaceMethods<ConditionallySpeculatable>]> {
  let summary = "`a @ b + sum` on the last two axes";
  let description = [{
    The other axes broadcast. The operands have the sum's elements, or are both f16, both bf16 or
    both 8-bit floats with a sum of f32, are f32 with a sum of f64, or are bytes with a sum of i32. With `tf32`, f32 operands
    fit that format. With `narrow_sum`, the tensor cores may drop low bits of the sum. A shared axis
    with padding has a multiple of 32 bytes.

    `warpgroups` asks for Hopper's instructions. With `async` too, the result may only be the sum of
    another such product until a `tile.await` has passed it on. The waits count those products, so they
    have effects.

    ```mlir
    %d = tile.mma %a, %b, %c : !tile.tile<64x32 of f16>, !tile.tile<32x16 of f16>, !tile.tile<64x16 of f32>
    ```
  }];
  let arguments = (ins Tile_Tile:$a, Tile_Tile:$b, Tile_Tile:$sum, UnitAttr:$tf32, UnitAttr:$narrow_sum,
                       UnitAttr:$warpgroups, UnitAttr:$async);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    (`tf32` $tf32^)? $a `,` $b `,` $sum attr-dict
    `:` qualified(type($a)) `,` qualified(type($b)) `,` qualified(type($sum))
  }];
  let hasVerifier = 1;
}

def Tile_ItemOp : Tile_Op<"item", [Pure]> {
  let summary = "the only element of a tile";
  let description = [{
    ```mlir
    %x = tile.item %t : !tile.tile<1x1 of f32> -> f32
    ```
  }];
  let arguments = (ins Tile_Tile:$tile);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$tile attr-dict `:` qualified(type($tile)) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_TouchOp : Tile_Op<"touch", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "announces that the block's threads are about to read or write memory";
  let description = [{
    That is a slice, or a `range` of the shared array. `tile-insert-barriers` puts a barrier between
    two that conflict. Touches with the same nonzero `pattern` give each element to the same thread,
    or to the same warp if that keeps order itself, and so need none.

    ```mlir
    tile.touch writes {range = #tile.range<begin = 0, bytes = 4096>}
    ```
  }];
  let arguments = (ins Optional<Tile_Buffer>:$slice, OptionalAttr<Tile_RangeAttr>:$range, UnitAttr:$writes,
                       DefaultValuedAttr<I32Attr, "0">:$pattern);
  let assemblyFormat = "(`writes` $writes^)? ($slice^ `:` qualified(type($slice)))? attr-dict";
  let hasVerifier = 1;
}

#endif
