#ifndef KERNELC_TILE_BASE_TD
#define KERNELC_TILE_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::kernelc::tile";
  let summary = "What happens to one tile";
  let description = [{
    A tile kernel is a `simt.kernel` with the attribute `tile`, whose body is one logical thread:
    every scalar in it, and so every branch, is the same for the whole block.

    The dialect is small because scalar code does the rest. Arithmetic, casts, broadcasts, gathers,
    scatters and atomics are all `tile.map`; joining and splitting tiles are maps and reductions
    over a reshaped tile. A verifier's message is written for the kernel's author.
  }];
  let dependentDialects = ["::kernelc::simt::SimtDialect", "::mlir::ub::UBDialect"];
  let useDefaultTypePrinterParser = 1;
}

// With the numbers of kc::abi::Scalar.
defvar Tile_ElementNames = ["boolean", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64",
                            "f8e4m3", "f8e5m2", "f16", "bf16", "f32", "f64"];
def Tile_Element : I32EnumAttr<"Element", "what a tile holds",
    !foreach(i, !range(Tile_ElementNames), I32EnumAttrCase<Tile_ElementNames[i], !add(i, 1)>)> {
  let cppNamespace = "::kernelc::tile";
}

def Tile_Tile : TypeDef<Tile_Dialect, "Tile"> {
  let mnemonic = "tile";
  let summary = "a tile";
  let description = [{
    `!tile.tile<8x32 of bf16>`. It has rank 1 to 4, and each extent is a power of two.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, EnumParameter<Tile_Element>:$element);
  let assemblyFormat = "`<` custom<Shape>($shape) `of` $element `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    unsigned getRank() const { return getShape().size(); }
    uint32_t getSize() const;
    unsigned getElementBytes() const;
    int64_t getBytes() const { return int64_t{getSize()} * getElementBytes(); }
    /// The type of one element in scalar code. Floats narrower than f32 travel as their bits.
    ::mlir::Type getScalarType() const;

    /// The bits of a row-major index that count along `axis`.
    uint32_t getAxisMask(unsigned axis) const;
    /// The axis along which one such bit counts.
    unsigned getAxis(uint32_t bit) const;
    uint32_t getCoordinate(uint32_t index, unsigned axis) const;
    /// The index of the element at `coordinate` along `axis` and 0 elsewhere, or 0 past the extent.
    uint32_t getIndex(unsigned axis, uint32_t coordinate) const;
  }];
}

#endif
