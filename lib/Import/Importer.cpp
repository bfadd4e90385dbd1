#include "Importer.h"

#include "llvm/Analysis/BasicAliasAnalysis.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Passes/PassBuilder.h"

using namespace llvm;

namespace kernelc::import {

Importer::Importer(Module &module, SourceContext &sources) : module(module), sources(sources) {
  // The default would ask the module's analyses, of which there are none.
  analyses.registerPass([] {
    AAManager aliases;
    aliases.registerFunctionAnalysis<BasicAA>();
    return aliases;
  });
  PassBuilder().registerFunctionAnalyses(analyses);
}

CallChain Importer::getCallChain(const Instruction &where) const {
  // A phi, or what SROA made, has no line of its own: a neighbour's is the best there is.
  const DILocation *loc = nullptr;
  for (const Instruction *at = &where; at && (!loc || loc->getLine() == 0); at = at->getNextNode())
    loc = at->getDebugLoc();
  CallChain chain;
  for (; loc; loc = loc->getInlinedAt()) {
    const StringRef function = loc->getScope()->getSubprogram()->getName();
    if (function != entryFunctionName && loc->getLine() != 0)
      chain.push_back({loc->getFilename().str(), loc->getLine(), loc->getColumn(), function.str()});
  }
  if (chain.empty())
    chain.push_back(kernel->place);
  return chain;
}

void Importer::error(const Instruction &where, Tag tag, const Twine &message, const Twine &reason) {
  ++errorCount;
  sources.report({.message = message.str(),
                  .where = getCallChain(where),
                  .notes = {},
                  .tag = tag,
                  .reason = reason.str()});
}

void Importer::unsupported(const Instruction &where, const Twine &what) {
  error(where, Tag::Unsupported, what);
}

ConstantInt *Importer::addReason(kc::abi::Fault fault, const Twine &what) {
  reasons.push_back({fault, what.str()});
  return ConstantInt::get(Type::getInt32Ty(module.getContext()), reasons.size() - 1);
}

void Importer::createCheck(IRBuilderBase &builder, Value *condition, kc::abi::Fault fault,
                           const Twine &what, Value *index, Value *extent) {
  if (condition == builder.getTrue())
    return;
  createMarker(builder, Marker::check, builder.getVoidTy(),
               {condition, addReason(fault, what), index ? index : builder.getInt64(0),
                extent ? extent : builder.getInt64(0)});
}

void Importer::createIndexCheck(IRBuilderBase &builder, Value *index, Value *extent,
                                const Twine &what) {
  createCheck(builder, builder.CreateICmpULT(index, extent), kc::abi::Fault::index, what, index,
              extent);
}

std::string describeVariable(const Value &value, StringRef fallback) {
  StringRef name = value.getName();
  if (isa<GlobalValue>(value)) {
    // A local's initialiser is called "__const.<function>.<variable>".
    if (name.consume_front("__const."))
      return ("'" + name.split('.').second.split('.').first + "'").str();
    return name.starts_with(".") ? fallback.str() : "'" + demangle(name) + "'";
  }
  name = name.split('.').first;
  if (!isa<AllocaInst>(value) || name.empty() ||
      is_contained({"ref", "agg", "tmp", "retval"}, name))
    return fallback.str();
  return ("'" + name + "'").str();
}

} // namespace kernelc::import
