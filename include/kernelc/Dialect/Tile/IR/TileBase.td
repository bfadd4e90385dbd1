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

    The dialect is small because scalar code does the rest. Arithmetic, casts and broadcasts are
    all `tile.map`; joining and splitting tiles are maps and reductions over a reshaped tile. A
    verifier's message is written for the kernel's author. Passes write their decisions into types,
    into the ops' own attributes, and into these:

    | Attribute | On | Means |
    |---|---|---|
    | `tile.warps`, `tile.stages` | A kernel | Its author's hints |
    | `tile.split`, `tile.spread` | A kernel | The blocks that are to share a run's loop, with 0 for stream-K; or its widest rows |
    | `tile.general_only` | A kernel | It is to have no other forms |
    | `tile.piece` | The `simt.slice` of a partitioned output | The extents of a piece, or `kc::abi::whole_axis` |
    | `tile.ragged` | The same | Its pieces start anew at each of the offsets in the next slice |
        | `tile.optional` | The same | It may be absent, and then its extents say nothing of the grid |
    | `tile.form` | A kernel | Which form it is, unless it is the general one |
    | `tile.persistent` | A form | Its blocks share out the pieces. Holds the axis along which they may pair, or -1 |
    | `tile.shared_bytes` | A form | The size of its one shared array |
    | `tile.notes` | A form | What `--report` says of it, and its `[kc-slow]` warnings |
    | `tile.scratch` | An op that needs shared memory | Its bytes of that array |
  }];
  let dependentDialects = ["::kernelc::simt::SimtDialect", "::mlir::ub::UBDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let discardableAttrs = (ins "::mlir::IntegerAttr":$warps, "::mlir::IntegerAttr":$stages,
    "::mlir::IntegerAttr":$split, "::mlir::IntegerAttr":$spread, "::mlir::UnitAttr":$general_only,
    "::mlir::DenseI32ArrayAttr":$piece, "::mlir::UnitAttr":$ragged, "::mlir::UnitAttr":$optional,
    "::kernelc::tile::FormAttr":$form,
    "::mlir::IntegerAttr":$persistent, "::mlir::IntegerAttr":$shared_bytes,
    "::mlir::ArrayAttr":$notes, "::kernelc::tile::RangeAttr":$scratch);
}

class Tile_Attr<string name, string attrMnemonic> : AttrDef<Tile_Dialect, name> {
  let mnemonic = attrMnemonic;
  let assemblyFormat = "`<` struct(params) `>`";
}

// With the numbers of kc::abi::Form.
def Tile_Form : I32EnumAttr<"Form", "a kind of form", [I32EnumAttrCase<"general", 0>,
    I32EnumAttrCase<"unaligned", 1>, I32EnumAttrCase<"dense", 2>, I32EnumAttrCase<"tma", 3>]> {
  let cppNamespace = "::kernelc::tile";
  let genSpecializedAttr = 0;
}
def Tile_FormAttr : EnumAttr<Tile_Dialect, Tile_Form, "form"> {
  let assemblyFormat = "`<` $value `>`";
}

def Tile_NoteAttr : Tile_Attr<"Note", "note"> {
  let summary = "a line of `--report`, which is also a warning if it has a place";
  let parameters = (ins StringRefParameter<>:$text, OptionalParameter<"::mlir::LocationAttr">:$place);
}

def Tile_RangeAttr : Tile_Attr<"Range", "range"> {
  let summary = "some bytes of a form's shared array";
  let parameters = (ins "int64_t":$begin, "int64_t":$bytes);
}

def Tile_RegistersAttr : Tile_Attr<"Registers", "registers"> {
  let summary = "a layout in registers";
  let description = [{
    For each bit of a register's and of a thread's number, the bit of the element's row-major index
    that it sets. Threads that differ in a bit with 0 hold copies.
  }];
  let parameters = (ins "::mlir::DenseI32ArrayAttr":$registers, "::mlir::DenseI32ArrayAttr":$threads);
  let assemblyFormat = "`<` $registers `,` $threads `>`";
}

def Tile_SharedAttr : Tile_Attr<"Shared", "shared"> {
  let summary = "a layout in shared memory";
  let description = [{
    For each bit of an element's index, what it XORs into the element's byte offset.
  }];
  let parameters = (ins "::mlir::DenseI32ArrayAttr":$offsets);
  let assemblyFormat = "`<` $offsets `>`";
}

def Tile_RunAttr : Tile_Attr<"Run", "run"> {
  let summary = "which elements of a gather or a scatter are neighbours in the slice";
  let description = [{
    In each aligned group of `length` elements, the last index rises by 1 from a multiple of
    `multiple`, and the others stay the same. With a `multiple` of 0 that is only likely.
  }];
  let parameters = (ins "uint32_t":$length, "uint32_t":$multiple);
}

def Tile_FetcherAttr : Tile_Attr<"Fetcher", "fetcher"> {
  let summary = "who copies a tile to shared memory ahead of its use";
  let description = [{
    So many `threads`, or with 0 the TMA unit.
  }];
  let parameters = (ins "uint32_t":$threads);
  let extraClassDeclaration = "bool isTMA() const { return getThreads() == 0; }";
}

def Tile_BoxesAttr : Tile_Attr<"Boxes", "boxes"> {
  let summary = "how a tile leaves by the TMA unit";
  let description = [{
    Each warp puts boxes of these `extents` in its own `buffers` in turn. If `deferred`, those that
    find no buffer stay in registers, and leave during the next piece's products.
  }];
  let parameters = (ins "::mlir::DenseI64ArrayAttr":$extents,
                        DefaultValuedParameter<"uint32_t", "1">:$buffers,
                        DefaultValuedParameter<"bool", "false">:$deferred);
}

def Tile_Channel : TypeDef<Tile_Dialect, "Channel"> {
  let mnemonic = "channel";
  let summary = "a channel";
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
    `!tile.tile<8x32 of bf16>`. It has rank 1 to 4, and each extent is a power of two or a multiple
    of 8. Its `shape` has those rounded up to powers of two, and an element's index counts through
    that. What lies past the `extents` is padding: it has any value, which no op lets show. After
    `tile-assign-layouts` a `#tile.registers` or a `#tile.shared` follows the element.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$extents, ArrayRefParameter<"int64_t">:$shape,
                        EnumParameter<Tile_Element>:$element, OptionalParameter<"::mlir::Attribute">:$layout);
  let assemblyFormat = "`<` custom<Shape>($extents, $shape) `of` $element (`,` $layout^)? `>`";
  let builders = [TypeBuilder<(ins "::llvm::ArrayRef<int64_t>":$extents, "Element":$element), [{
    const ::llvm::SmallVector<int64_t> shape = roundUp(extents);
    return $_get($_ctxt, extents, ::llvm::ArrayRef(shape), element, ::mlir::Attribute());
  }]>];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    TileType withLayout(::mlir::Attribute layout) const {
      return get(getContext(), getExtents(), getShape(), getElement(), layout);
    }
    unsigned getRank() const { return getShape().size(); }
    /// With its padding, as is `getBytes`.
    uint32_t getSize() const;
    unsigned getElementBytes() const;
    int64_t getBytes() const { return int64_t{getSize()} * getElementBytes(); }
    /// The type of one element in scalar code. Floats narrower than f32 travel as their bits.
    ::mlir::Type getScalarType() const;

    bool isPadded() const { return getExtents() != getShape(); }
    /// Whether the element at `index` is no padding.
    bool contains(uint32_t index) const;
    /// The longest aligned stretches of `axis` that have only elements or only padding.
    int64_t getGranule(unsigned axis) const { return getExtents()[axis] & -getExtents()[axis]; }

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
