#include "kernelc/Dialect/Simt/IR/Sites.h"

using namespace mlir;

namespace kernelc::simt {

Attribute Site::toAttribute(MLIRContext *context) const {
  Builder builder(context);
  return builder.getArrayAttr({builder.getStringAttr(kernel), builder.getStringAttr(file),
                               builder.getStringAttr(what), builder.getI64IntegerAttr(line),
                               FaultAttr::get(context, fault)});
}

Site Site::fromAttribute(Attribute attribute) {
  auto fields = cast<ArrayAttr>(attribute);
  return {cast<StringAttr>(fields[0]), cast<StringAttr>(fields[1]), cast<StringAttr>(fields[2]),
          static_cast<uint32_t>(cast<IntegerAttr>(fields[3]).getInt()),
          cast<FaultAttr>(fields[4]).getValue()};
}

uint32_t getSiteNumber(Operation *op) {
  auto number = op->getAttrOfType<IntegerAttr>(siteAttrName);
  return number ? number.getInt() : 0;
}

} // namespace kernelc::simt
