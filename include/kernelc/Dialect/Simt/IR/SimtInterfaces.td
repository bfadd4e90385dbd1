#ifndef KERNELC_SIMT_INTERFACES_TD
#define KERNELC_SIMT_INTERFACES_TD

include "mlir/IR/Interfaces.td"

def Simt_BufferOpInterface : OpInterface<"BufferOpInterface"> {
  let cppNamespace = "::kernelc::simt";
  let description = "Defines a buffer. Buffers never pass through control flow.";
  let methods = [
    InterfaceMethod<"The user's name for it.", "::llvm::StringRef", "getSourceName">,
    InterfaceMethod<"The alignment of its first byte.", "uint32_t", "getAlignment">,
  ];
}

def Simt_UnsafeOpInterface : OpInterface<"UnsafeOpInterface"> {
  let cppNamespace = "::kernelc::simt";
  let description = "May be `unsafe`: then the user answers for its races and its divergence.";
  let methods = [
    InterfaceMethod<"", "bool", "getUnsafe">,
    InterfaceMethod<"", "void", "setUnsafe", (ins "bool":$isUnsafe)>,
  ];
}

def Simt_CollectiveOpInterface : OpInterface<"CollectiveOpInterface"> {
  let cppNamespace = "::kernelc::simt";
  let description = "Every thread of a scope, or each lane of a mask, must execute it together.";
  let methods = [
    InterfaceMethod<"", "::kernelc::simt::CollectiveScope", "getScope", (ins), "",
                    [{ return ::kernelc::simt::CollectiveScope::warp; }]>,
    InterfaceMethod<"A bit for each lane that takes part. Null if the whole scope does.",
                    "::mlir::Value", "getMask", (ins), "", [{ return {}; }]>,
  ];
}

def Simt_MemoryRangeOpInterface : OpInterface<"MemoryRangeOpInterface"> {
  let cppNamespace = "::kernelc::simt";
  let description = "Any op that touches a buffer which it names, at once or asynchronously.";
  let methods = [
    InterfaceMethod<"One for each buffer.", "::kernelc::simt::MemoryRanges", "getRanges">,
  ];
  let verify = [{ return ::kernelc::simt::verifyRanges($_op); }];
}

def Simt_AccessOpInterface : OpInterface<"AccessOpInterface", [Simt_MemoryRangeOpInterface]> {
  let cppNamespace = "::kernelc::simt";
  let description = [{
    The common case of a single range that is done at once, and is one value: bytes of one element,
    or a run of elements on the last axis.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::TypedValue<::kernelc::simt::BufferType>", "getBuffer">,
    InterfaceMethod<"", "::mlir::Operation::operand_range", "getIndices">,
    InterfaceMethod<"In bytes, from the element's start.",
                    "::mlir::TypedValue<::mlir::IntegerType>", "getOffset">,
    InterfaceMethod<"", "uint32_t", "getAlignment">,
    InterfaceMethod<"The type that is read or written.", "::mlir::Type", "getAccessedType", (ins),
                    "", [{ return $_op.getValue().getType(); }]>,
  ];
  let verify = [{ return ::kernelc::simt::verifyAccess($_op); }];
}

defvar Simt_HasRanges = DeclareOpInterfaceMethods<Simt_MemoryRangeOpInterface>;

#endif
