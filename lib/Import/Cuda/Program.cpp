// Finds a file's kernels, and reads the names and types of their parameters from debug information.

#include "Steps.h"

#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DebugInfo.h"

using namespace llvm;

namespace kernelc::cuda {

/// No condition names more of one variable.
static constexpr size_t maxFields = 128;
static constexpr int64_t maxListedElements = 16;

const Field *Variable::findField(uint64_t offset) const {
  auto found = find_if(fields, [&](const Field &field) { return field.offset == offset; });
  return found == fields.end() ? nullptr : &*found;
}

/// Looks through aliases, qualifiers and enumerations.
static const DIType *getPlainType(const DIType *type) {
  while (type) {
    if (const auto *derived = dyn_cast<DIDerivedType>(type);
        derived && !is_contained({dwarf::DW_TAG_pointer_type, dwarf::DW_TAG_reference_type,
                                  dwarf::DW_TAG_ptr_to_member_type},
                                 derived->getTag()))
      type = derived->getBaseType();
    else if (type->getTag() == dwarf::DW_TAG_enumeration_type)
      type = cast<DICompositeType>(type)->getBaseType();
    else
      break;
  }
  return type;
}

/// Appends the extents of `type`, if it is an array, and gives its element.
static const DIType *peelArrays(const DIType *type, SmallVectorImpl<int64_t> &extents) {
  for (type = getPlainType(type); type && type->getTag() == dwarf::DW_TAG_array_type;) {
    const auto *array = cast<DICompositeType>(type);
    for (const DINode *axis : array->getElements()) {
      const auto *range = dyn_cast<DISubrange>(axis);
      const auto *count = range ? dyn_cast_if_present<ConstantInt *>(range->getCount()) : nullptr;
      extents.push_back(count ? std::max<int64_t>(count->getSExtValue(), 1) : 1);
    }
    type = getPlainType(array->getBaseType());
  }
  return type;
}

static void addFields(std::vector<Field> &fields, const DIType *type, const std::string &name,
                      uint64_t offset);

static void addElements(std::vector<Field> &fields, const DIType *element,
                        ArrayRef<int64_t> extents, uint64_t bytes, const std::string &name,
                        uint64_t offset) {
  if (extents.empty())
    return addFields(fields, element, name, offset);
  bytes /= extents.front();
  for (const int64_t index : seq(std::min(extents.front(), maxListedElements)))
    if (fields.size() < maxFields)
      addElements(fields, element, extents.drop_front(), bytes,
                  name + "[" + std::to_string(index) + "]", offset + index * bytes);
}

static void addFields(std::vector<Field> &fields, const DIType *type, const std::string &name,
                      uint64_t offset) {
  type = getPlainType(type);
  if (!type || fields.size() >= maxFields)
    return;
  const auto bytes = static_cast<unsigned>(type->getSizeInBits() / 8);
  if (const auto *basic = dyn_cast<DIBasicType>(type)) {
    const bool isSigned = basic->getSignedness() == DIBasicType::Signedness::Signed;
    if ((basic->getSignedness() || basic->getEncoding() == dwarf::DW_ATE_boolean) && bytes <= 8)
      fields.push_back(
          {name, offset, bytes, isSigned ? Field::Kind::Signed : Field::Kind::Unsigned});
  } else if (const auto *pointer = dyn_cast<DIDerivedType>(type)) {
    if (type->getTag() == dwarf::DW_TAG_ptr_to_member_type)
      return;
    Shape shape{1, 1};
    if (const DIType *element = peelArrays(pointer->getBaseType(), shape))
      shape[0] = std::max<int64_t>(element->getSizeInBits() / 8, 1);
    fields.push_back({name, offset, 8, Field::Kind::Pointer, shape});
  } else if (type->getTag() == dwarf::DW_TAG_array_type) {
    Shape extents;
    const DIType *element = peelArrays(type, extents);
    addElements(fields, element, extents, bytes, name, offset);
  } else if (const auto *record = dyn_cast<DICompositeType>(type)) {
    for (const DINode *element : record->getElements()) {
      const auto *member = dyn_cast<DIDerivedType>(element);
      if (member && !member->isStaticMember() && !member->isBitField() && !member->isVirtual() &&
          is_contained({dwarf::DW_TAG_member, dwarf::DW_TAG_inheritance}, member->getTag()))
        addFields(fields, member->getBaseType(),
                  member->getName().empty() ? name : name + "." + member->getName().str(),
                  offset + member->getOffsetInBits() / 8);
    }
  }
}

static Kernel describeKernel(Function &function) {
  Kernel kernel;
  kernel.function = &function;
  kernel.name = demangle(function.getName());
  const DISubprogram *source = function.getSubprogram();
  if (source) {
    kernel.name = source->getName();
    for (const DIScope *scope = source->getScope(); isa_and_nonnull<DINamespace>(scope);
         scope = scope->getScope())
      if (!scope->getName().empty())
        kernel.name.insert(0, scope->getName().str() + "::");
    kernel.place = {source->getFilename().str(), source->getLine(), 0, kernel.name};
    for (const DITemplateParameter *parameter : source->getTemplateParams())
      if (const auto *own = dyn_cast<DITemplateValueParameter>(parameter))
        if (const auto *value = mdconst::dyn_extract_or_null<ConstantInt>(own->getValue()))
          kernel.constants[own->getName().str()] = value->getBitWidth() <= 8
                                                       ? static_cast<int64_t>(value->getZExtValue())
                                                       : value->getSExtValue();
  }
  const bool hasTypes =
      source && source->getType()->getTypeArray().size() == function.arg_size() + 1;
  for (const Argument &argument : function.args()) {
    Variable &param = kernel.params.emplace_back();
    param.name = argument.hasName() ? argument.getName().str()
                                    : "parameter " + std::to_string(argument.getArgNo() + 1);
    if (hasTypes)
      addFields(param.fields, source->getType()->getTypeArray()[argument.getArgNo() + 1],
                param.name, 0);
  }
  return kernel;
}

static Variable describeGlobal(const GlobalVariable &global) {
  SmallVector<DIGlobalVariableExpression *> sources;
  global.getDebugInfo(sources);
  Variable variable;
  if (sources.empty() || sources[0]->getVariable()->getName().empty()) {
    variable.name = StringRef(import::describeVariable(global, "a constant")).trim('\'');
    if (const size_t scope = variable.name.rfind("::"); scope != std::string::npos)
      variable.name.erase(0, scope + 2);
    return variable;
  }
  // An object whose constructor is skipped has been given this mark.
  variable.name = sources[0]->getVariable()->getName().rtrim('$');
  addFields(variable.fields, sources[0]->getVariable()->getType(), variable.name, 0);
  return variable;
}

Program::Program(std::unique_ptr<Module> module, SourceContext &sources)
    : device(std::move(module)) {
  for (Function &function : *device)
    if (!function.isDeclaration() && function.getCallingConv() == CallingConv::PTX_Kernel)
      kernels.push_back(describeKernel(function));
  sort(kernels, [](const Kernel &a, const Kernel &b) {
    return std::tie(a.place.file, a.place.line, a.name) <
           std::tie(b.place.file, b.place.line, b.name);
  });
  for (const GlobalVariable &global : device->globals())
    variables[&global] = describeGlobal(global);
  exposeUninitialisedVariables(*device, sources);
  stripNonLineTableDebugInfo(*device);
}

GlobalVariable *createInput(Module &device, uint64_t bytes, const Twine &name) {
  auto *input =
      new GlobalVariable(device, ArrayType::get(Type::getInt8Ty(device.getContext()), bytes),
                         /*isConstant=*/true, GlobalValue::ExternalLinkage, nullptr, name);
  input->setAlignment(Align(16));
  return input;
}

GlobalVariable *getUnknowns(Module &device) {
  constexpr StringLiteral name = "kc.unknowns";
  constexpr uint64_t bytes = 1 << 20;
  GlobalVariable *known = device.getGlobalVariable(name);
  return known ? known : createInput(device, bytes, name);
}

} // namespace kernelc::cuda
