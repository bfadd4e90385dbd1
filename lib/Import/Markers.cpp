#include "Markers.h"

#include "llvm/IR/Module.h"

using namespace llvm;

namespace kernelc::import {

/// In the order of `Marker`.
static constexpr StringLiteral markerNames[] = {
#define KC_MARKER(name, ...) ("__kc_" #name),
#include "kc/device/markers.def"
    "__kc_.check",         "__kc_.element_of_view",  "__kc_.copy_progress",  "__kc_.ring_progress",
    "__kc_.object",        "__kc_.object_extent",    "__kc_.forged",         "__kc_.print",
    "__kc_.unroll",        "__kc_.subblock_barrier", "__kc_.masked_barrier", "__kc_.masked_shuffle",
    "__kc_.masked_ballot", "__kc_.active_lanes",     "__kc_.any_value"};

StringRef getMarkerName(Marker marker) { return markerNames[static_cast<size_t>(marker)]; }

std::optional<Marker> getMarker(StringRef function) {
  if (!function.starts_with("__kc_"))
    return std::nullopt;
  const auto *found = find(markerNames, function);
  if (found == std::end(markerNames))
    return std::nullopt;
  return static_cast<Marker>(found - std::begin(markerNames));
}

std::optional<Marker> getMarker(const Value *value) {
  const auto *call = dyn_cast<CallInst>(value);
  const Function *callee = call ? call->getCalledFunction() : nullptr;
  return callee ? getMarker(callee->getName()) : std::nullopt;
}

unsigned countAccessedPointers(const Value *value) {
  const std::optional<Marker> marker = getMarker(value);
  if (marker == Marker::copy_async || marker == Marker::copy_bulk)
    return 2;
  return marker == Marker::mbarrier || marker == Marker::store || marker == Marker::load_matrix ? 1
                                                                                                : 0;
}

void setMarkerAttributes(Function &function, Marker marker) {
  function.setDoesNotThrow();
  switch (marker) {
  case Marker::thread_idx:
  case Marker::block_dim:
  case Marker::block_idx:
  case Marker::grid_dim:
  case Marker::lane:
  case Marker::launch_shared:
  case Marker::approximate:
  case Marker::ptx_result:
  case Marker::shared:
  case Marker::element_or_null:
  case Marker::element_of_view:

  case Marker::object:
  case Marker::object_extent:
  case Marker::forged:
    function.setDoesNotAccessMemory();
    function.setWillReturn();
    break;
  default:
    function.setConvergent();
  }
}

CallInst *createMarker(IRBuilderBase &builder, Marker marker, Type *result,
                       ArrayRef<Value *> arguments) {
  auto types = map_to_vector(arguments, [](Value *value) { return value->getType(); });
  Module *module = builder.GetInsertBlock()->getModule();
  FunctionCallee callee = module->getOrInsertFunction(markerNames[static_cast<size_t>(marker)],
                                                      FunctionType::get(result, types, false));
  setMarkerAttributes(*cast<Function>(callee.getCallee()), marker);
  return builder.CreateCall(callee, arguments);
}

std::optional<uint64_t> getConstantArgument(const CallBase &call, unsigned argument) {
  if (const auto *constant = dyn_cast<ConstantInt>(call.getArgOperand(argument)))
    return constant->getZExtValue();
  return std::nullopt;
}

} // namespace kernelc::import
