include "kernelc/Dialect/Tile/IR/TileOps.td"
include "kernelc/Dialect/Tile/IR/HopperOps.td"
