kernelc_tablegen(Tile.td TileOps.h.inc -gen-op-decls TileOps.cpp.inc -gen-op-defs)
kernelc_tablegen(TileBase.td
  TileDialect.h.inc -gen-dialect-decls TileDialect.cpp.inc -gen-dialect-defs
  TileEnums.h.inc -gen-enum-decls TileEnums.cpp.inc -gen-enum-defs
  TileAttributes.h.inc -gen-attrdef-decls TileAttributes.cpp.inc -gen-attrdef-defs
  TileTypes.h.inc -gen-typedef-decls TileTypes.cpp.inc -gen-typedef-defs)
