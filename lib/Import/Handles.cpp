// Gives each handle its object's number, and answers the markers that need only that.

#include "Importer.h"

#include "kc/device/markers.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace kernelc::import {

static void defineSharedArray(Importer &importer, CallInst &call, ObjectTable &objects) {
  SmallVector<uint64_t> arguments;
  for (unsigned argument = 0; argument < call.arg_size(); ++argument)
    arguments.push_back(getConstantArgument(call, argument).value_or(0));
  Object object;
  object.kind = Object::Kind::Shared;
  object.signature = arguments[0];
  object.rank = kc::detail::signature_rank(object.signature);
  object.elementBytes = kc::detail::signature_element_size(object.signature);
  object.isDistributed = arguments.pop_back_val() != 0;
  if (is_contained(arguments, 0) || !isPowerOf2_64(arguments[1]) || object.elementBytes == 0 ||
      object.rank < 1 || object.rank > kc::abi::max_rank)
    return importer.unsupported(call, "a shared array must be declared as a 'kc::Shared'");
  object.alignment = Align(arguments[1]);
  append_range(object.extents, ArrayRef(arguments).slice(2, object.rank));
  object.isDynamic =
      object.rank == 1 && static_cast<int>(arguments[2]) == kc::detail::dynamic_extent;
  if (object.isDynamic) {
    object.extents[0] = std::max<int64_t>(kc::abi::max_shared_bytes / object.elementBytes, 1);
    if (any_of(seq(objects.size()), [&](unsigned other) { return objects[other].isDynamic; }))
      return importer.unsupported(call, "a kernel may declare only one 'kc::DynamicShared'; pass "
                                        "it by reference");
  }

  uint64_t bytes = object.elementBytes;
  for (const int64_t extent : drop_begin(object.extents, object.isDistributed ? 1 : 0))
    bytes = SaturatingMultiply<uint64_t>(bytes, extent);
  const MDNode *name = call.getMetadata(sharedNameKind);
  object.description = name ? cast<MDString>(name->getOperand(0))->getString() : "a shared array";
  if (bytes > kc::abi::max_shared_bytes)
    return importer.unsupported(call, object.description + " takes " + Twine(bytes) +
                                          " bytes of shared memory, but a block has at most " +
                                          Twine(kc::abi::max_shared_bytes));
  call.replaceAllUsesWith(ConstantInt::get(call.getType(), objects.add(std::move(object))));
  call.eraseFromParent();
}

SmallVector<unsigned> checkHandle(Importer &importer, CallInst &call, const ObjectTable &objects) {
  Value *handle = call.getArgOperand(0);
  SmallVector<unsigned> candidates =
      objects.getCandidates(handle, getConstantArgument(call, 1).value_or(0));
  if (candidates.empty()) {
    const uint64_t number = getConstantArgument(call, 0).value_or(0);
    if (number < objects.size() && objects[number].kind == Object::Kind::Slice &&
        objects[number].readOnly)
      importer.error(call, Tag::Alias,
                     objects[number].description +
                         " is an input, and cannot be used as another kind of slice");
    else
      importer.unsupported(call, "this slice is forged: a slice must come from the kernel's "
                                 "parameters, with the type that it has there");
    return candidates;
  }
  IRBuilder<> builder(&call);
  Value *genuine = builder.getFalse();
  for (const unsigned candidate : candidates)
    genuine = builder.CreateOr(createIsObject(builder, handle, candidate), genuine);
  importer.createCheck(builder, genuine, kc::abi::Fault::trap, "a forged slice was used");
  return candidates;
}

static void resolveExtent(Importer &importer, CallInst &call, const ObjectTable &objects) {
  const SmallVector<unsigned> candidates = checkHandle(importer, call, objects);
  if (candidates.empty())
    return;
  const Object &first = objects[candidates.front()];
  IRBuilder<> builder(&call);
  Value *axis = builder.CreateSExt(call.getArgOperand(2), builder.getInt64Ty());
  if (auto *constant = dyn_cast<ConstantInt>(axis); constant && constant->uge(first.rank))
    return importer.error(call, Tag::Bounds,
                          first.description + " has rank " + Twine(first.rank) +
                              ", so it has no axis " + Twine(constant->getSExtValue()));
  importer.createIndexCheck(builder, axis, builder.getInt64(first.rank),
                            "the axes of " + first.description);
  call.replaceAllUsesWith(
      selectByObject(builder, axis, to_vector(seq(first.rank)), [&](unsigned eachAxis) {
        return selectByObject(builder, call.getArgOperand(0), candidates, [&](unsigned number) {
          return objects.createExtent(builder, number, eachAxis);
        });
      }));
  call.eraseFromParent();
}

static void checkDomain(Importer &importer, CallInst &call) {
  const uint64_t axes = getConstantArgument(call, 0).value_or(1);
  if (importer.kernel->domain > static_cast<int64_t>(axes))
    importer.error(call, Tag::Contract,
                   "'kc::index_" + Twine(axes) + "d' is not unique in '" + importer.kernel->name +
                       "', whose domain has " + Twine(importer.kernel->domain) + " axes");
  call.eraseFromParent();
}

static void noteAlias(Importer &importer, CallInst &call, ObjectTable &objects) {
  auto getSlice = [&](unsigned argument) {
    const uint64_t number = getConstantArgument(call, argument).value_or(0);
    return number < objects.size() && objects[number].kind == Object::Kind::Slice ? &objects[number]
                                                                                  : nullptr;
  };
  Object *input = getSlice(0), *output = getSlice(1);
  if (!input || !output || !input->readOnly || output->readOnly || input->rank != output->rank ||
      input->elementBytes != output->elementBytes ||
      importer.kernel->slices[input->position].guarantee != kc::abi::Guarantee::none)
    return importer.error(
        call, Tag::Contract,
        "'kc::may_alias' takes an input and an output that are parameters of the kernel");
  if (output->position >= 64)
    return importer.unsupported(call, "only the first 64 slices of a kernel may be aliased");
  input->aliases.push_back(static_cast<int32_t>(output->position));
  call.eraseFromParent();
}

void resolveHandles(Importer &importer, Function &entry, ObjectTable &objects) {
  // Each element of an array of shared arrays needs a marker of its own.
  unrollLoops(importer, entry, [](Instruction &instruction, BasicBlock &header) {
    return asMarker(&instruction, Marker::shared) && (header.getName().starts_with("arrayctor.") ||
                                                      header.getName().starts_with("arrayinit."));
  });
  for (Instruction &instruction : make_early_inc_range(instructions(entry)))
    if (CallInst *call = asMarker(&instruction, Marker::shared))
      defineSharedArray(importer, *call, objects);
  simplify(importer, entry);
  const unsigned errors = importer.getErrorCount();
  for (Instruction &instruction : make_early_inc_range(instructions(entry)))
    if (CallInst *call = asMarker(&instruction, Marker::may_alias))
      noteAlias(importer, *call, objects);
  resolveViews(importer, entry, objects);
  if (importer.getErrorCount() > errors)
    return;

  for (Instruction &instruction : make_early_inc_range(instructions(entry))) {
    if (CallInst *call = asMarker(&instruction, Marker::extent))
      resolveExtent(importer, *call, objects);
    else if (CallInst *call = asMarker(&instruction, Marker::max_domain))
      checkDomain(importer, *call);
  }
}

} // namespace kernelc::import
