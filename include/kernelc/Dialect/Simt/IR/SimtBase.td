#ifndef KERNELC_SIMT_BASE_TD
#define KERNELC_SIMT_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Simt_Dialect : Dialect {
  let name = "simt";
  let cppNamespace = "::kernelc::simt";
  let summary = "What one GPU thread does";
  let description = [{
    Both tracks meet here, and both devices run it. Arithmetic and control flow come from `arith`
    and `scf`, and side-effect-free intrinsics from `llvm`.

    The dialect has no pointers. Every access names one buffer, an index tuple, and a byte offset
    inside that element, so an analysis never has to ask where an address came from. Accesses check
    nothing: each obligation is a separate `simt.check`, which is an op and not a branch, so that
    loops keep a single exit.

    The dialect's discardable attributes are these. The verifier refuses any other.

    | Attribute | On | Says |
    |---|---|---|
    | `simt.target` | The module | What the code may use, as a `#simt.target` |
    | `simt.library_files` | The module | Which source files are system headers or kernelc's |
    | `simt.sites` | The module | Where kernels can fail, each place as a `#simt.site` |
    | `simt.site` | Any `simt` op | Its place in `simt.sites` |
    | `simt.proved` | Integer arithmetic, or a kernel | Its overflow flags are proved; or the kernel is, and has nothing `unsafe` |
    | `simt.wraps` | Integer arithmetic | It is meant to wrap, as a hash does |
    | `simt.compared` | A `simt.store` | The prover traces its value, to see whether two threads store the same |
    | `simt.uncached` | A `simt.load` or `simt.store` | It is `volatile` in a CUDA file, or bypasses the first cache |
    | `simt.deferred` | A `simt.load` or `simt.store` | It is half of an asynchronous copy; see `simt.copy_progress` |
    | `simt.ring` | A `simt.deferred` access | It lasts until an item of the ring with this number is complete; see `simt.ring_progress` |
    | `simt.distinct` | A `simt.atomic_store` | The sanitizer reports it if another such store meets it |
    | `simt.once` | A `simt.atomic_store` | The prover shows that no other such store has its place in the whole launch |
    | `simt.lanes` | A warp's collective | Each aligned run of this many lanes acts as a warp of its own |
    | `simt.together` | Such a collective | All the runs of a warp are proved to execute it together |
    | `simt.apart` | An op on an mbarrier | Any barrier publishes the mbarrier, and lanes may wait for it apart |
    | `simt.unfused` | A float addition or subtraction | A proof took all threads to round it alike, so it may not become part of an FMA |
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect", "::mlir::LLVM::LLVMDialect"
  ];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  // Marks.h has their accessors.
  let discardableAttrs = (ins
    "::kernelc::simt::TargetAttr":$target, "::mlir::ArrayAttr":$library_files,
    "::mlir::ArrayAttr":$sites, "::mlir::IntegerAttr":$site, "::mlir::UnitAttr":$proved,
    "::mlir::UnitAttr":$wraps, "::mlir::UnitAttr":$compared,
    "::mlir::UnitAttr":$uncached,
    "::mlir::UnitAttr":$deferred, "::mlir::UnitAttr":$unfused,
    "::mlir::IntegerAttr":$ring, "::mlir::UnitAttr":$distinct,
      "::mlir::UnitAttr":$once, "::mlir::IntegerAttr":$lanes, "::mlir::UnitAttr":$together,
      "::mlir::UnitAttr":$apart);
}

class Simt_Op<string mnemonic, list<Trait> traits = []> : Op<Simt_Dialect, mnemonic, traits>;

class Simt_Enum<string name, string summary, list<string> cases>
    : I32EnumAttr<name, summary, !foreach(i, !range(cases), I32EnumAttrCase<cases[i], i>)> {
  let cppNamespace = "::kernelc::simt";
}

// The first five are the kinds of slice, in the order of kc::abi::Access. An `aliased` slice is an
// input that may be the very same view as an output.
def Simt_Memory : Simt_Enum<"Memory", "where a buffer lives, and what may be done to it",
  ["input", "output", "scatter", "atomic", "tile", "aliased",
   "shared", "local", "constant", "param"]>;
def Simt_Guarantee : Simt_Enum<"Guarantee", "what is true of a slice's elements at the launch",
    ["rising_signed", "rising_unsigned", "distinct", "zeroed"]>;

// In the order of kc::detail::Reduction.
def Simt_Reduction : Simt_Enum<"Reduction", "how a warp's integers are combined",
    ["add", "min_signed", "min_unsigned", "max_signed", "max_unsigned"]>;

// In the order of kc::detail::Prefix.
def Simt_Prefix : Simt_Enum<"Prefix", "whose values a sum takes in",
    ["exclusive", "inclusive", "total"]>;

def Simt_Axis : Simt_Enum<"Axis", "an axis of the block or grid", ["x", "y", "z"]>;
// In the order of kc::abi::Fault.
def Simt_Fault : Simt_Enum<"Fault", "what a failed check means",
  ["index", "pointer", "null", "overflow", "trap", "require", "divergence", "claim"]>;
def Simt_Scope : Simt_Enum<"Scope", "the threads among which an operation is atomic",
  ["block", "device", "system"]>;
// From narrow to wide.
def Simt_CollectiveScope : Simt_Enum<"CollectiveScope", "the threads that execute an op together",
  ["warp", "tile", "block", "cluster", "grid"]>;
def Simt_MatrixFormat : Simt_Enum<"MatrixFormat", "the elements that the tensor cores multiply",
  ["f16", "bf16", "tf32", "e4m3", "e5m2", "s8", "u8"]>;
// In the order of kc::detail::Shuffle.
def Simt_ShuffleMode : Simt_Enum<"ShuffleMode", "how a shuffle finds its source lane",
  ["index", "up", "down", "butterfly"]>;
// In the order of kc::detail::Approximation.
def Simt_Approximation : Simt_Enum<"Approximation", "a function of the special function unit",
  ["exp2", "log2", "sin", "cos", "tanh", "sqrt", "rsqrt", "reciprocal"]>;

def Simt_Buffer : TypeDef<Simt_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "an array of elements of some size in bytes";
  let description = [{
    `!simt.buffer<input, ?x? of 4>` is a matrix of 4-byte elements whose extents and strides come
    with the launch. `!simt.buffer<shared, 32x33 of 4>` is dense and row-major. Local, constant and
    parameter memory has rank 0: `!simt.buffer<local, 64>` is one element of 64 bytes.
  }];
  let parameters = (ins EnumParameter<Simt_Memory>:$memory, ArrayRefParameter<"int64_t">:$extents,
                        "int64_t":$elementBytes);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    unsigned getRank() const { return getExtents().size(); }
    bool isSlice() const { return getMemory() <= Memory::aliased; }
    bool isReadOnly() const {
      return getMemory() == Memory::input || getMemory() >= Memory::constant;
    }
    /// The size of a buffer that is not a slice.
    int64_t getBytes() const;
  }];
}

def Simt_Scalar : AnyTypeOf<[AnySignlessInteger, AnyFloat]>;
def Simt_Value : AnyTypeOf<[Simt_Scalar, FixedVectorOfRankAndType<[1], [Simt_Scalar]>]>;

def Simt_Count : ConfinedAttr<I32Attr, [IntNonNegative]>;

// Checks write this, which keeps them in place and in order without touching any buffer.
def Simt_FaultResource : Resource<"::kernelc::simt::FaultResource">;

#endif
