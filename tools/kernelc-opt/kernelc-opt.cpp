// Runs kernelc's passes and pipelines on MLIR text.

#include "kernelc/Pipeline/Passes.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  kernelc::registerDialects(registry);
  kernelc::registerPasses();
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "kernelc's pass driver\n", registry));
}
