#ifndef KERNELC_SIMT_MEMORYOPS_TD
#define KERNELC_SIMT_MEMORYOPS_TD

include "kernelc/Dialect/Simt/IR/SimtAttributes.td"
include "kernelc/Dialect/Simt/IR/SimtInterfaces.td"
include "mlir/Dialect/LLVMIR/LLVMEnums.td"

class Simt_BufferOp<string mnemonic, list<Trait> traits, dag extra = (ins), string format = "">
    : Simt_Op<mnemonic, traits # [Simt_BufferOpInterface]> {
  let arguments = !con((ins StrAttr:$source_name, I32Attr:$alignment), extra);
  let results = (outs Simt_Buffer:$result);
  let assemblyFormat = "$source_name " # format
                     # " `align` $alignment attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

class Simt_AllocationOp<string mnemonic, dag extra = (ins), string format = "">
    : Simt_BufferOp<mnemonic, [], extra, format> {
  let results = (outs Res<Simt_Buffer, "", [MemAlloc]>:$result);
}

def Simt_SliceOp : Simt_BufferOp<"slice", [Pure],
    (ins I32Attr:$number, I32Attr:$param, I32Attr:$offset, UnitAttr:$dense, UnitAttr:$aligned,
         OptionalAttr<Simt_SourceShapeAttr>:$source_shape,
         OptionalAttr<Simt_Guarantee>:$guarantee, OptionalAttr<DenseI32ArrayAttr>:$aliases),
    "`number` $number `at` $param `+` $offset (`dense` $dense^)? (`aligned` $aligned^)?"> {
  let summary = "a tensor that the launch passed";
  let description = [{
    The kernel's slice `number`, described by the bytes at `offset` in parameter `param`. No output
    overlaps itself or another slice, but that an `aliased` one may be the very same view as those
    whose numbers are its `aliases`. `dense` and `aligned` mark a form of the kernel that is
    launched only if the last stride is 1, and if every row starts on a multiple of 16 bytes.

    ```mlir
    %a = simt.slice "a" number 0 at 0 + 0 align 4 : !simt.buffer<input, ? of 4>
    ```
  }];
}

def Simt_ParamOp : Simt_BufferOp<"param", [Pure],
    (ins I32Attr:$param, UnitAttr:$aggregate, OptionalAttr<Simt_FieldArrayAttr>:$fields),
    "`at` $param (`aggregate` $aggregate^)?"> {
  let summary = "the bytes of a parameter";
  let description = [{
    An `aggregate` is a struct or a closure, so that one load may cover several fields.

    ```mlir
    %n = simt.param "n" at 1 align 4 : !simt.buffer<param, 4>
    ```
  }];
}

def Simt_TableOp : Simt_BufferOp<"table", [Pure], (ins DenseI8ArrayAttr:$bytes), "$bytes"> {
  let summary = "constant data";
  let description = [{
    ```mlir
    %primes = simt.table "primes" [2, 3, 5, 7] align 1 : !simt.buffer<constant, 4>
    ```
  }];
}

def Simt_SharedOp : Simt_AllocationOp<"shared",
    (ins UnitAttr:$dynamic, OptionalAttr<Simt_SourceShapeAttr>:$source_shape, UnitAttr:$distributed,
         OptionalAttr<I32Attr>:$debug_handle),
    "(`dynamic` $dynamic^)? (`distributed` $distributed^)?"> {
  let summary = "an array for the whole block";
  let builders = [
    OpBuilder<(ins "::mlir::Type":$type, "::llvm::StringRef":$name, "uint32_t":$alignment), [{
      build($_builder, $_state, type, name, alignment, false, SourceShapeAttr(), false, nullptr);
    }]>
  ];
  let description = [{
    A `dynamic` one holds the bytes of `simt.launch_shared`. The first index of a `distributed` one
    picks a block of the cluster. `debug_handle` is what a debugger finds in its C++ variable.

    ```mlir
    %tile = simt.shared "tile" align 4 : !simt.buffer<shared, 32x33 of 4>
    ```
  }];
}

def Simt_LocalOp : Simt_AllocationOp<"local"> {
  let summary = "memory of one thread";
  let description = [{
    ```mlir
    %window = simt.local "window" align 4 : !simt.buffer<local, 36>
    ```
  }];
}

def Simt_ExtentOp : Simt_Op<"extent", [Pure]> {
  let summary = "how many elements a buffer has along an axis";
  let description = [{
    ```mlir
    %rows = simt.extent %a, 0 : !simt.buffer<input, ?x? of 4>
    ```
  }];
  let arguments = (ins Simt_Buffer:$buffer, I32Attr:$axis);
  let results = (outs I64:$result);
  let assemblyFormat = "$buffer `,` $axis attr-dict `:` qualified(type($buffer))";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Simt_AddressOp : Simt_Op<"address", [Pure]> {
  let summary = "a place in a buffer, as a pointer";
  let description = [{
    For a debugger, or as an `i64` for `simt.print` and inline PTX. No analysis follows it.

    ```mlir
    %p = simt.address %a[%i] + %c0 : !simt.buffer<input, ? of 4> -> !llvm.ptr
    ```
  }];
  let arguments = (ins Simt_Buffer:$buffer, Variadic<I64>:$indices, I64:$offset);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $buffer `[` $indices `]` `+` $offset attr-dict `:` qualified(type($buffer)) `->` type($result)
  }];
  let hasVerifier = 1;
}

class Simt_AccessOp<string mnemonic, list<MemoryEffect> effects, dag before, dag after,
                    list<Trait> traits = []>
    : Simt_Op<mnemonic, traits # [Simt_AccessOpInterface, Simt_UnsafeOpInterface]> {
  let arguments = !con(before, (ins Arg<Simt_Buffer, "", effects>:$buffer, Variadic<I64>:$indices,
                                    I64:$offset, I32Attr:$alignment), after, (ins UnitAttr:$unsafe));
  let extraClassDeclaration = "MemoryRanges getRanges() { return {getElementRange(*this)}; }";
  string place = "$buffer `[` $indices `]` `+` $offset `align` $alignment ";
  string types = " attr-dict `:` qualified(type($buffer)) `,` type($value)";
}

def Simt_LoadOp : Simt_AccessOp<"load", [MemRead], (ins), (ins)> {
  let summary = "reads from a buffer";
  let description = [{
    ```mlir
    %v = simt.load %a[%i] + %c0 align 4 : !simt.buffer<input, ? of 4>, f32
    ```
  }];
  let results = (outs Simt_Value:$value);
  let assemblyFormat = place # types;
  let hasFolder = 1;
}

def Simt_StoreOp : Simt_AccessOp<"store", [MemWrite], (ins Simt_Value:$value), (ins)> {
  let summary = "writes to a buffer";
  let description = [{
    ```mlir
    simt.store %v, %c[%i] + %c0 align 4 : !simt.buffer<output, ? of 4>, f32
    ```
  }];
  let assemblyFormat = "$value `,` " # place # types;
}

// Atomic loads count as writes too, so that none is merged with another or dropped.
class Simt_AtomicOp<string mnemonic, dag before, list<Trait> traits = []>
    : Simt_AccessOp<mnemonic, [MemRead, MemWrite], before,
                    (ins AtomicOrdering:$ordering, Simt_Scope:$scope), traits> {
  let hasVerifier = 1;
  string tail = place # "$ordering $scope" # types;
}

def Simt_AtomicLoadOp : Simt_AtomicOp<"atomic_load", (ins)> {
  let summary = "reads atomically";
  let description = [{
    ```mlir
    %v = simt.atomic_load %h[%i] + %c0 align 4 monotonic device : !simt.buffer<atomic, ? of 4>, i32
    ```
  }];
  let results = (outs Simt_Scalar:$value);
  let assemblyFormat = tail;
}

def Simt_AtomicStoreOp : Simt_AtomicOp<"atomic_store", (ins Simt_Scalar:$value)> {
  let summary = "writes atomically";
  let description = [{
    ```mlir
    simt.atomic_store %v, %h[%i] + %c0 align 4 release device : !simt.buffer<atomic, ? of 4>, i32
    ```
  }];
  let assemblyFormat = "$value `,` " # tail;
}

def Simt_AtomicUpdateOp : Simt_AtomicOp<"atomic_update", (ins AtomicBinOp:$kind, Simt_Value:$value),
                                        [AllTypesMatch<["value", "old"]>]> {
  let summary = "combines a value with memory atomically, and gives what was there";
  let description = [{
    ```mlir
    %old = simt.atomic_update add %one, %h[%i] + %c0 align 4 monotonic device
        : !simt.buffer<atomic, ? of 4>, i32
    ```
  }];
  let results = (outs Simt_Value:$old);
  let assemblyFormat = "$kind $value `,` " # tail;
}

def Simt_AtomicRunOp : Simt_Op<"atomic_run", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "stores a vector to neighbouring elements of a slice, or with `adds` adds it";
  let description = [{
    Each element's access is atomic, relaxed and for the whole device. The vector has 4, 8 or 16
    bytes and is aligned to that. Only floats are added.

    ```mlir
    simt.atomic_run adds %v, %y[%i, %j] : !simt.buffer<atomic, ?x? of 4>, vector<4xf32>
    ```
  }];
  let arguments = (ins UnitAttr:$adds, AnyVectorOfNonZeroRank:$value, Simt_Buffer:$buffer,
                       Variadic<I64>:$indices);
  let assemblyFormat = [{
    (`adds` $adds^)? $value `,` $buffer `[` $indices `]` attr-dict
    `:` qualified(type($buffer)) `,` type($value)
  }];
  let hasVerifier = 1;
}

def Simt_AtomicCasOp : Simt_AtomicOp<"atomic_cas",
    (ins AnySignlessInteger:$expected, AnySignlessInteger:$value),
    [AllTypesMatch<["expected", "value", "old"]>]> {
  let summary = "writes a value if memory holds the expected one, and gives what was there";
  let description = [{
    ```mlir
    %old = simt.atomic_cas %free, %taken, %h[%i] + %c0 align 4 acquire device
        : !simt.buffer<atomic, ? of 4>, i32
    ```
  }];
  let results = (outs AnySignlessInteger:$old);
  let assemblyFormat = "$expected `,` $value `,` " # tail;
}

def Simt_CopyProgressOp : Simt_Op<"copy_progress", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "says how far this thread's asynchronous copies have got";
  let description = [{
    Up to the next such op, the thread has `committed` groups of copies, and has waited for the first
    `completed` of them. A `simt.deferred` access joins the next group, and may take place at any time
    until that is completed. The op goes once the kernel is proved.

    ```mlir
    simt.copy_progress %committed, %completed
    ```
  }];
  let arguments = (ins I64:$committed, I64:$completed);
  let assemblyFormat = "$committed `,` $completed attr-dict";
}

def Simt_RingProgressOp : Simt_Op<"ring_progress", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "says how far this thread has got in a `kc::Ring`";
  let description = [{
    Up to the next such op for this `ring`, the `counters` are those of `kc::detail::RingCounter`.
    The op goes once the kernel is proved.

    ```mlir
    simt.ring_progress 4 of 3 (%produces, %consumes, %acquired, %committed, %waited, %released, %drained)
    ```
  }];
  let arguments = (ins I32Attr:$ring, ConfinedAttr<I32Attr, [IntPositive]>:$stages,
                       Variadic<I64>:$counters);
  let assemblyFormat = "$ring `of` $stages ` ` `(` $counters `)` attr-dict";
  let hasVerifier = 1;
}

def Simt_IsAlignedRunOp : Simt_Op<"is_aligned_run", [Pure]> {
  let summary = "whether one instruction can reach the bytes from a place on";
  let description = [{
    True only if the address is a multiple of `alignment` and, with `dense`, the elements along the
    last axis have no gaps.

    ```mlir
    %wide = simt.is_aligned_run dense %a[%i] + %c0 align 16 : !simt.buffer<input, ? of 4>
    ```
  }];
  let arguments = (ins Simt_Buffer:$buffer, Variadic<I64>:$indices, I64:$offset, I32Attr:$alignment,
                       UnitAttr:$dense);
  let results = (outs I1:$result);
  let assemblyFormat = [{
    (`dense` $dense^)? $buffer `[` $indices `]` `+` $offset `align` $alignment attr-dict
    `:` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def Simt_FenceOp : Simt_Op<"fence", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "orders this thread's accesses";
  let description = [{
    ```mlir
    simt.fence release device
    ```
  }];
  let arguments = (ins AtomicOrdering:$ordering, Simt_Scope:$scope);
  let assemblyFormat = "$ordering $scope attr-dict";
  let hasVerifier = 1;
}

#endif
