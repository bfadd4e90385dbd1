kernelc_tablegen(Passes.td Passes.h.inc -gen-pass-decls FLAGS -name Tile)
