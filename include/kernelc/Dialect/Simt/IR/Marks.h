// Access to the dialect's discardable attributes, which SimtBase.td declares and describes.
#pragma once

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Simt.h"

namespace kernelc::simt {

using TargetMark = SimtDialect::TargetAttrHelper;
using LibraryFilesMark = SimtDialect::LibraryFilesAttrHelper;
using SitesMark = SimtDialect::SitesAttrHelper;
using SiteMark = SimtDialect::SiteAttrHelper;
using ProvedMark = SimtDialect::ProvedAttrHelper;
using WrapsMark = SimtDialect::WrapsAttrHelper;
using ComparedMark = SimtDialect::ComparedAttrHelper;
using UncachedMark = SimtDialect::UncachedAttrHelper;
using DeferredMark = SimtDialect::DeferredAttrHelper;
using UnfusedMark = SimtDialect::UnfusedAttrHelper;
using RingMark = SimtDialect::RingAttrHelper;
using DistinctMark = SimtDialect::DistinctAttrHelper;
using OnceMark = SimtDialect::OnceAttrHelper;
using LanesMark = SimtDialect::LanesAttrHelper;
using TogetherMark = SimtDialect::TogetherAttrHelper;
using ApartMark = SimtDialect::ApartAttrHelper;

template <typename Mark> using MarkValue = decltype(std::declval<Mark>().getAttr(nullptr));

/// Null if `op` lacks the mark.
template <typename Mark> MarkValue<Mark> getMark(mlir::Operation *op) {
  return llvm::dyn_cast_or_null<MarkValue<Mark>>(op->getDiscardableAttr(Mark::getNameStr()));
}
template <typename Mark> bool hasMark(mlir::Operation *op) {
  return static_cast<bool>(getMark<Mark>(op));
}
template <typename Mark> void setMark(mlir::Operation *op, MarkValue<Mark> value) {
  op->setDiscardableAttr(Mark::getNameStr(), value);
}
template <typename Mark> void setMark(mlir::Operation *op) {
  setMark<Mark>(op, mlir::UnitAttr::get(op->getContext()));
}
/// Whether `op` had the mark.
template <typename Mark> bool removeMark(mlir::Operation *op) {
  return static_cast<bool>(op->removeDiscardableAttr(Mark::getNameStr()));
}

/// How many lanes execute a warp's collective together.
inline int getLanes(mlir::Operation *collective) {
  const mlir::IntegerAttr lanes = getMark<LanesMark>(collective);
  return lanes ? static_cast<int>(lanes.getInt()) : kc::abi::warp_size;
}

/// The number of a check's or a collective's site.
inline uint32_t getSiteNumber(mlir::Operation *op) {
  const mlir::IntegerAttr number = getMark<SiteMark>(op);
  return number ? number.getInt() : 0;
}

} // namespace kernelc::simt
