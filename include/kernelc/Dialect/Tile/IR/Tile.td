// All the ops, for TableGen.
include "kernelc/Dialect/Tile/IR/ScheduleOps.td"
