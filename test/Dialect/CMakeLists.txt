kernelc_unittest(TileLayoutTest Tile/LayoutTest.cpp LINK KernelcTile)
