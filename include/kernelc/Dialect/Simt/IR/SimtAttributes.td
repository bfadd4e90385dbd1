#ifndef KERNELC_SIMT_ATTRIBUTES_TD
#define KERNELC_SIMT_ATTRIBUTES_TD

include "kernelc/Dialect/Simt/IR/SimtBase.td"

class Simt_Attr<string name, string keyword> : AttrDef<Simt_Dialect, name> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
}

def Simt_Capability : I32BitEnumAttr<"Capability", "instructions that not every GPU has", [
    I32BitEnumAttrCaseNone<"none">, I32BitEnumAttrCaseBit<"tensor_cores", 0>,
    I32BitEnumAttrCaseBit<"async_copy", 1>, I32BitEnumAttrCaseBit<"tma", 2>,
    I32BitEnumAttrCaseBit<"clusters", 3>, I32BitEnumAttrCaseBit<"warpgroups", 4>,
    I32BitEnumAttrCaseBit<"reductions", 5>, I32BitEnumAttrCaseBit<"wide_atomics", 6>,
    I32BitEnumAttrCaseBit<"multicast", 7>, I32BitEnumAttrCaseBit<"early_start", 8>,
    I32BitEnumAttrCaseBit<"wide_double_products", 9>]> {
  let cppNamespace = "::kernelc::simt";
  let genSpecializedAttr = 0;
}

def Simt_PairKind : I32EnumAttr<"PairKind", "arithmetic on pairs", [
    I32EnumAttrCase<"add", 0>, I32EnumAttrCase<"sub", 1>, I32EnumAttrCase<"mul", 2>]> {
  let cppNamespace = "::kernelc::simt";
}

def Simt_TargetAttr : Simt_Attr<"Target", "target"> {
  let summary = "what a module's code may use";
  let description = [{
    Passes ask this, and never an architecture's number. `tensor_cores` stands for `mma.sync` and
    `ldmatrix`, `async_copy` for `cp.async`, `tma` for tensor copies and mbarriers, and `warpgroups`
    for `wgmma` and `setmaxnreg`, `reductions` for `redux`, `wide_atomics` for those of 16 bytes and
    of vectors, `multicast` for tensor copies to two blocks at once, `early_start` for programmatic
    dependent launch, and `wide_double_products` for `mma.sync` of f64 with 16 rows.
    `shared_bytes` is what a block's pipelines may count on. A module
    without a target has that of the CPU device, which runs Hopper's code.

    ```mlir
    #simt.target<tensor_cores|async_copy, shared_bytes = 101376>
    ```
  }];
  let parameters = (ins EnumParameter<Simt_Capability>:$capabilities, "int64_t":$shared_bytes);
  let assemblyFormat = "`<` $capabilities `,` struct($shared_bytes) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    bool has(Capability all) const { return bitEnumContainsAll(getCapabilities(), all); }
  }];
}

def Simt_MatrixLayoutAttr : Simt_Attr<"MatrixLayout", "matrix_layout"> {
  let summary = "how an operand of `simt.warpgroup_mma` lies in shared memory";
  let description = [{
    It lies in groups of eight swizzled rows, `stride_bytes` apart. If `transposed`, rows run along
    the outer axis, and `leading_bytes` lead from a row to the one that continues it.

    ```mlir
    #simt.matrix_layout<row_bytes = 128, leading_bytes = 16, stride_bytes = 1024, transposed = false>
    ```
  }];
  let parameters = (ins "int32_t":$row_bytes, "int32_t":$leading_bytes, "int32_t":$stride_bytes,
                        "bool":$transposed);
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The hardware's descriptor of such a matrix, to which its `simt.matrix_address` is added.
    uint64_t getDescriptor() const;
  }];
}

def Simt_SiteAttr : Simt_Attr<"Site", "site"> {
  let summary = "a place where a kernel can fail";
  let description = [{
    ```mlir
    #simt.site<index "'a'" in "fill" at "fill.cpp":7>
    ```
  }];
  let parameters = (ins EnumParameter<Simt_Fault>:$fault, StringRefParameter<>:$what,
                        StringRefParameter<>:$kernel, StringRefParameter<>:$file, "uint32_t":$line);
  let assemblyFormat = "`<` $fault $what `in` $kernel `at` $file `` `:` `` $line `>`";
}

def Simt_SourceShapeAttr : Simt_Attr<"SourceShape", "source_shape"> {
  let summary = "how a CUDA file declared a buffer that is flat here";
  let description = [{
    For messages. It has the bytes of the user's element, whether the user has an array or a
    variable, and the extents of all axes but the first.

    ```mlir
    #simt.source_shape<element_bytes = 4, is_array = true, inner_extents = [33]>
    ```
  }];
  let parameters = (ins "int64_t":$element_bytes, "bool":$is_array,
                        "::mlir::DenseI64ArrayAttr":$inner_extents);
}

def Simt_FieldAttr : Simt_Attr<"Field", "field"> {
  let summary = "the user's name for the bytes at an offset in a parameter";
  let description = [{
    If the bytes stand for a value of the host's that the analysis of a CUDA file could not follow,
    `lost` says which.

    ```mlir
    #simt.field<"image.width" at 8>
    #simt.field<"n" at 0 lost "the host's value on line 12">
    ```
  }];
  let parameters = (ins StringRefParameter<>:$source_name, "int64_t":$offset,
                        OptionalParameter<"::mlir::StringAttr">:$lost);
  let assemblyFormat = "`<` $source_name `at` $offset (`lost` $lost^)? `>`";
}
def Simt_FieldArrayAttr : TypedArrayAttrBase<Simt_FieldAttr, "an array of fields">;

#endif
