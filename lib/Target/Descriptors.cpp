// Each `record` lists the fields of a struct of <kc/abi.h> in order. LLVM pads them as C++ does.

#include "kernelc/Target/Descriptors.h"

#include "kc/release.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/IRBuilder.h"

using namespace llvm;

namespace kernelc {
namespace {

class TableBuilder {
public:
  explicit TableBuilder(Module &module) : module(module), builder(module.getContext()) {}

  /// One for each group.
  SmallVector<Constant *> describeModules(unsigned groups, ArrayRef<ImageInfo> images,
                                          ArrayRef<SiteInfo> sites);
  Constant *describeKernel(const KernelInfo &kernel, size_t number, const KernelFacts &facts,
                           Constant *file);

private:
  template <typename T> Constant *word(T value) {
    return builder.getInt32(static_cast<uint32_t>(value));
  }
  template <size_t N> Constant *words(const std::array<int32_t, N> &values) {
    return ConstantDataArray::get(module.getContext(), values);
  }
  Constant *null() { return ConstantPointerNull::get(builder.getPtrTy()); }
  Constant *record(ArrayRef<Constant *> fields) { return ConstantStruct::getAnon(fields); }
  GlobalVariable *global(Constant *value, bool isConstant = true) {
    return new GlobalVariable(module, value->getType(), isConstant, GlobalValue::PrivateLinkage,
                              value, "kc.table");
  }
  Constant *string(StringRef text);
  /// An `abi::Array` of what `describe` makes of each item.
  template <typename Range, typename Describe>
  Constant *array(const Range &items, Describe describe);
  Constant *describeEntry(const EntryInfo &entry, bool onHost);
  Constant *describeImage(const ImageInfo &image);
  Constant *describeDeferred(const DeferredInfo &deferred);

  Module &module;
  IRBuilder<> builder;
  StringMap<Constant *> strings;
};

} // namespace

Constant *TableBuilder::string(StringRef text) {
  Constant *&known = strings[text];
  if (!known)
    known = builder.CreateGlobalString(text, "kc.text", 0, &module);
  return known;
}

template <typename Range, typename Describe>
Constant *TableBuilder::array(const Range &items, Describe describe) {
  const SmallVector<Constant *> elements = map_to_vector(items, describe);
  Constant *data = elements.empty()
                       ? null()
                       : global(ConstantArray::get(
                             ArrayType::get(elements[0]->getType(), elements.size()), elements));
  return record({data, builder.getInt64(elements.size())});
}

Constant *TableBuilder::describeEntry(const EntryInfo &entry, bool onHost) {
  return record(
      {onHost ? null() : string(entry.symbol),
       onHost ? module.getFunction(entry.symbol) : null(),
       builder.getInt64(entry.dense),
       builder.getInt64(entry.aligned),
       word(entry.threads),
       word(entry.sharedBytes),
       word(entry.dynamicSharedBytes),
       word(entry.localBytes),
       word(entry.cooperative),
       word(entry.takesShared),
       word(entry.sanitized),
       word(entry.persistent),
       word(entry.pairedAxis),
       array(entry.tensorMaps,
             [&](const kc::abi::TensorMap &map) {
               return record({word(map.slice), words(std::to_array(map.box)), word(map.summed),
                              word(map.cut)});
             }),
       word(entry.clusterBlocks),
       word(entry.waitsForGrid),
       word(entry.form),
       word(entry.takesGrid),
       array(entry.waitPoints, [&](uint64_t mask) -> Constant * { return builder.getInt64(mask); }),
       word(entry.workspaceBytes),
       array(entry.precomputed, [&](uint32_t step) { return word(step); }),
       array(entry.steps,
             [&](const kc::abi::Step &step) {
               return record({word(step.kind), word(step.bits), word(step.is_signed), word(step.a),
                              word(step.b), builder.getInt64(step.number)});
             }),
       string(entry.report)});
}

Constant *TableBuilder::describeImage(const ImageInfo &image) {
  GlobalVariable *code = global(ConstantDataArray::getString(module.getContext(), image.code));
  code->setAlignment(Align(16)); // The driver reads a cubin's headers in place.
  return record({word(image.format), word(image.architecture.number),
                 word(image.architecture.specific),
                 record({code, builder.getInt64(image.code.size())}),
                 array(image.entries, [&](const std::vector<EntryInfo> &forms) {
                   return array(forms, [&](const EntryInfo &entry) {
                     return describeEntry(entry, image.format == kc::abi::Format::cpu);
                   });
                 })});
}

SmallVector<Constant *> TableBuilder::describeModules(unsigned groups, ArrayRef<ImageInfo> images,
                                                      ArrayRef<SiteInfo> sites) {
  Constant *allSites = array(sites, [&](const SiteInfo &site) {
    return record({string(site.kernel), string(site.file), string(site.what), word(site.line),
                   word(site.fault)});
  });
  SmallVector<SmallVector<Constant *>> byGroup(groups);
  for (const ImageInfo &image : images) {
    Constant *described = describeImage(image);
    for (const unsigned group : seq(groups))
      if (image.group.value_or(group) == group)
        byGroup[group].push_back(described);
  }
  return map_to_vector(byGroup, [&](ArrayRef<Constant *> own) -> Constant * {
    return global(record({array(own, [](Constant *image) { return image; }), allSites,
                          global(null(), /*isConstant=*/false)}));
  });
}

Constant *TableBuilder::describeDeferred(const DeferredInfo &deferred) {
  FunctionCallee compile =
      module.getOrInsertFunction("kc_compile_deferred", builder.getPtrTy(), builder.getPtrTy(),
                                 builder.getPtrTy(), builder.getInt1Ty());
  return global(record({cast<Constant>(compile.getCallee()), string(deferred.compiler),
                        record({string(deferred.code), builder.getInt64(deferred.code.size())}),
                        array(deferred.places, [&](const Frame &place) {
                          return record({string(place.file), word(place.line), word(place.column)});
                        })}));
}

Constant *TableBuilder::describeKernel(const KernelInfo &kernel, size_t number,
                                       const KernelFacts &facts, Constant *file) {
  Constant *params = array(kernel.params, [&](const ParamInfo &param) {
    return record({string(param.name), word(param.offset), word(param.size), word(param.type)});
  });
  Constant *slices = array(kernel.slices, [&](const SliceInfo &slice) {
    return record({string(slice.name), word(kernel.params[slice.param].offset + slice.offset),
                   word(slice.rank), word(slice.elementSize), word(slice.elementType),
                   word(slice.access), words(slice.tile), word(slice.guarantee),
                   builder.getInt64(facts.aliases.lookup(&slice - kernel.slices.data())),
                   word(slice.isRagged ? 1 : 0), word(slice.isOptional ? 1 : 0)});
  });
  return record({word(kc::abi::release), word(number), string(kernel.name), file, params, slices,
                 facts.launchCheck.empty() ? null() : module.getFunction(facts.launchCheck),
                 global(null(), /*isConstant=*/false), word(kernel.getArgumentBytes()),
                 word(kernel.track), words(kernel.block.value_or(std::array<int32_t, 3>{})),
                 word(kernel.domain), word(kernel.maxThreads.value_or(0)), word(facts.wholeWarps),
                 facts.deferred ? describeDeferred(*facts.deferred) : null()});
}

void addDescriptors(Module &module, ArrayRef<KernelInfo> kernels, ArrayRef<KernelFacts> facts,
                    ArrayRef<ImageInfo> images, ArrayRef<SiteInfo> sites) {
  TableBuilder tables(module);
  const SmallVector<Constant *> modules =
      tables.describeModules(facts.empty() ? 0 : facts.back().group + 1, images, sites);
  for (auto [number, kernel, own] : enumerate(kernels, facts)) {
    Constant *descriptor = tables.describeKernel(kernel, number, own, modules[own.group]);
    new GlobalVariable(module, descriptor->getType(), /*isConstant=*/true,
                       GlobalValue::ExternalLinkage, descriptor, kernel.descriptor);
  }
  // The host's stub has the kernel's own name.
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.setLinkage(GlobalValue::InternalLinkage);
    function.setName("kc.cpu." + function.getName().str());
  }
}

} // namespace kernelc
