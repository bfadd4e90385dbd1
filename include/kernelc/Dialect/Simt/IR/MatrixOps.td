#ifndef KERNELC_SIMT_MATRIXOPS_TD
#define KERNELC_SIMT_MATRIXOPS_TD

include "kernelc/Dialect/Simt/IR/CollectiveOps.td"

def Simt_AsyncCopyOp : Simt_Op<"async_copy", [Simt_HasRanges]> {
  let summary = "starts a copy of 4, 8 or 16 bytes from a slice to shared memory";
  let description = [{
    Reads `bytes` of that `size` and fills the rest with zeros. Both addresses are multiples of the
    size. The first is `skip` bytes into its element, and `offset` counts bytes.
    The copy is done once `simt.async_wait` has waited for its group.

    ```mlir
    simt.async_copy %bytes from %a[%row, %column] to %stage[%offset]
        : !simt.buffer<input, ?x? of 2>, !simt.buffer<shared, 4096 of 1>
    ```
  }];
  let arguments = (ins I32:$bytes, Arg<Simt_Buffer, "", [MemRead]>:$source, Variadic<I64>:$indices,
                       Arg<Simt_Buffer, "", [MemWrite]>:$target, I64:$offset,
                       DefaultValuedAttr<I32Attr, "16">:$size, DefaultValuedAttr<I32Attr, "0">:$skip);
  let assemblyFormat = [{
    $bytes `from` $source `[` $indices `]` `to` $target `[` $offset `]` attr-dict
    `:` qualified(type($source)) `,` qualified(type($target))
  }];
  let hasVerifier = 1;
}

def Simt_AsyncCommitOp : Simt_Op<"async_commit", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "makes a group of the copies that this thread has started since the last group";
  let description = [{
    ```mlir
    simt.async_commit
    ```
  }];
  let assemblyFormat = "attr-dict";
}

def Simt_AsyncWaitOp : Simt_Op<"async_wait", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "waits for all but this thread's latest `pending` groups of copies";
  let description = [{
    ```mlir
    simt.async_wait 1
    ```
  }];
  let arguments = (ins Simt_Count:$pending);
  let assemblyFormat = "$pending attr-dict";
}

def Simt_LoadMatrixOp : Simt_CollectiveOp<"load_matrix", [Simt_HasRanges]> {
  let summary = "reads one, two or four 8x8 matrices of 16-bit elements from shared memory";
  let description = [{
    Lane `8m + r` gives the offset of row `r` of matrix `m`. From each matrix, lane `4r + c` gets
    elements `2c` and `2c + 1` of row `r`, or of column `r` if `transposed`.

    ```mlir
    %a:4 = simt.load_matrix %stage[%offset] : !simt.buffer<shared, 4096 of 1> -> i32, i32, i32, i32
    ```
  }];
  let arguments = (ins Simt_Buffer:$buffer, I64:$offset, UnitAttr:$transposed);
  let results = (outs Variadic<I32>:$words);
  let assemblyFormat = [{
    (`transposed` $transposed^)? $buffer `[` $offset `]` attr-dict `:` qualified(type($buffer)) `->` type($words)
  }];
  let hasVerifier = 1;
}

def Simt_SpreadRowsOp : Simt_CollectiveOp<"spread_rows"> {
  let summary = "the exchange that a `simt.load_matrix` makes of the rows which its lanes have read";
  let description = [{
    This is how the prover sees that op. `row` comes straight from a `simt.load`, and the two become
    one once the kernel is proved.

    ```mlir
    %a:2 = simt.spread_rows %row -> i32, i32
    ```
  }];
  let arguments = (ins I<128>:$row, UnitAttr:$transposed);
  let results = (outs Variadic<I32>:$words);
  let assemblyFormat = "(`transposed` $transposed^)? $row attr-dict `->` type($words)";
  let hasVerifier = 1;
}

def Simt_MmaOp
    : Simt_Op<"mma", [Simt_CollectiveOpInterface, NoMemoryEffect, AttrSizedOperandSegments]> {
  let summary = "adds a product of matrices to a 16x8 sum, on the tensor cores";
  let description = [{
    The operands are the fragments of PTX's `mma.sync.m16n8k<K>.row.col`, where K elements take 32
    bytes. The formats are `f16`, `bf16` or `tf32` with a sum of f32, and `s8` or `u8` with one of
    i32.

    ```mlir
    %d:4 = simt.mma bf16(%a0, %a1, %a2, %a3) * bf16(%b0, %b1) + (%c0, %c1, %c2, %c3)
        : f32, f32, f32, f32 -> f32, f32, f32, f32
    ```
  }];
  let arguments = (ins Simt_MatrixFormat:$a_format, Variadic<I32>:$a,
                       Simt_MatrixFormat:$b_format, Variadic<I32>:$b,
                       Variadic<AnyTypeOf<[F32, I32]>>:$sum);
  let results = (outs Variadic<AnyTypeOf<[F32, I32]>>:$results);
  let assemblyFormat = [{
    $a_format `` `(` $a `)` `*` $b_format `` `(` $b `)` `+` ` ` `(` $sum `)` attr-dict
    `:` type($sum) `->` type($results)
  }];
  let hasVerifier = 1;
}

def Simt_DoubleMmaOp : Simt_Op<"double_mma", [Simt_CollectiveOpInterface, NoMemoryEffect]> {
  let summary = "a `simt.mma` of f64, which rounds like fused multiply-adds";
  let description = [{
    The operands are the fragments of PTX's `mma.sync.m16n8k8.row.col`: four of the left matrix, two of
    the right one and four of the sum.

    ```mlir
    %d:4 = simt.double_mma %a0, %a1, %a2, %a3, %b0, %b1, %c0, %c1, %c2, %c3 -> f64, f64, f64, f64
    ```
  }];
  let arguments = (ins Variadic<F64>:$fragments);
  let results = (outs Variadic<F64>:$results);
  let assemblyFormat = "$fragments attr-dict `->` type($results)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::ValueRange getA() { return getFragments().take_front(4); }
    ::mlir::ValueRange getB() { return getFragments().slice(4, 2); }
    ::mlir::ValueRange getSum() { return getFragments().take_back(4); }
  }];
}

def Simt_PairOp : Simt_Op<"pair", [Pure]> {
  let summary = "arithmetic on the two f16 or bf16 of a word";
  let description = [{
    It rounds to nearest, and is never fused with another.

    ```mlir
    %c = simt.pair mul bf16 %a, %b
    ```
  }];
  let arguments = (ins Simt_PairKind:$kind, TypeAttrOf<AnyTypeOf<[F16, BF16]>>:$element, I32:$lhs, I32:$rhs);
  let results = (outs I32:$result);
  let assemblyFormat = "$kind $element $lhs `,` $rhs attr-dict";
}

#endif
