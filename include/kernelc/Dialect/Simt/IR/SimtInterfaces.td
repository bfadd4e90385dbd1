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

def Simt_AccessOpInterface : OpInterface<"AccessOpInterface"> {
  let cppNamespace = "::kernelc::simt";
  let description = "Reads or writes bytes of one element, or a run of elements on the last axis.";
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

#endif
