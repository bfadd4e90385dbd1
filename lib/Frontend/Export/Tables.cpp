#include "Tables.h"

#include "kc/exports.h"
#include "kernelc/Support/KernelInfo.h"
#include "kernelc/Support/Tag.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace kernelc {
namespace {

/// Of `kc::abi::Exports`.
constexpr unsigned importsField = 5;

/// Each `record` lists a struct's fields in order.
class TableWriter {
public:
  explicit TableWriter(Module &module) : module(module), builder(module.getContext()) {}

  void write(const ExportTables &tables);
  void addImports(GlobalVariable &exports);

private:
  Constant *null() { return ConstantPointerNull::get(builder.getPtrTy()); }
  static Constant *record(ArrayRef<Constant *> fields) { return ConstantStruct::getAnon(fields); }
  GlobalVariable *global(Constant *value, bool isConstant = true) {
    return new GlobalVariable(module, value->getType(), isConstant, GlobalValue::PrivateLinkage,
                              value, "kc.exports");
  }
  Constant *string(StringRef text) {
    return global(ConstantDataArray::getString(module.getContext(), text));
  }
  Constant *array(ArrayRef<Constant *> elements, bool isConstant = true) {
    return record({elements.empty() ? null() : global(record(elements), isConstant),
                   builder.getInt64(elements.size())});
  }
  void startBody(Function &function) {
    function.deleteBody();
    function.setLinkage(GlobalValue::InternalLinkage);
    function.setComdat(nullptr);
    builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", &function));
  }
  Constant *makeThunk(Function &function);

  Module &module;
  IRBuilder<> builder;
};

} // namespace

static StringMap<Function *> findAnnotated(Module &module) {
  StringMap<Function *> functions;
  if (GlobalVariable *annotations = module.getGlobalVariable("llvm.global.annotations"))
    for (Value *entry : annotations->getInitializer()->operand_values()) {
      StringRef text;
      getConstantStringInfo(cast<Constant>(entry)->getOperand(1), text);
      functions[text] = dyn_cast<Function>(cast<Constant>(entry)->getOperand(0));
    }
  return functions;
}

/// The front end allows only parameters that are one pointer or one scalar to LLVM.
Constant *TableWriter::makeThunk(Function &function) {
  Function *thunk = Function::createWithDefaultAttr(
      FunctionType::get(builder.getVoidTy(), builder.getPtrTy(), false),
      GlobalValue::InternalLinkage, 0, "kc.thunk", &module);
  startBody(*thunk);
  auto addressOf = [&](size_t position) {
    return builder.CreateLoad(
        builder.getPtrTy(),
        builder.CreateConstGEP1_64(builder.getPtrTy(), thunk->getArg(0), position));
  };
  SmallVector<Value *> values;
  for (const Argument &argument : function.args()) {
    Value *value = addressOf(argument.getArgNo());
    if (argument.getType()->isIntegerTy(1))
      value = builder.CreateIsNotNull(builder.CreateLoad(builder.getInt8Ty(), value));
    else if (!argument.getType()->isPointerTy())
      value = builder.CreateLoad(argument.getType(), value);
    values.push_back(value);
  }
  CallInst *call = builder.CreateCall(&function, values);
  call->setAttributes(function.getAttributes().removeFnAttributes(module.getContext()));
  call->setCallingConv(function.getCallingConv());
  if (!call->getType()->isVoidTy())
    builder.CreateStore(
        call->getType()->isIntegerTy(1) ? builder.CreateZExt(call, builder.getInt8Ty()) : call,
        addressOf(values.size()));
  builder.CreateRetVoid();
  return thunk;
}

void TableWriter::write(const ExportTables &tables) {
  Constant *release = builder.getInt32(kc::abi::release);
  Constant *source =
      tables.snapshot.empty()
          ? null()
          : global(record(
                {release, string(tables.compiler),
                 record({string(tables.snapshot), builder.getInt64(tables.snapshot.size())})}));
  const StringMap<Function *> annotated = findAnnotated(module);
  for (auto [number, site] : enumerate(tables.sites)) {
    Function *origin = annotated.lookup((siteAnnotation + Twine(number)).str());
    if (!origin)
      continue;
    startBody(*origin);
    builder.CreateRet(global(record({source, string(site.name), string(site.place), null()}),
                             /*isConstant=*/false));
  }
  if (tables.purpose == ExportTables::Purpose::Program)
    return;

  SmallVector<Constant *> entries;
  for (const ExportTables::Entry &entry : tables.entries) {
    const size_t *kernel = std::get_if<size_t>(&entry);
    entries.push_back(
        kernel ? module.getOrInsertGlobal(getDescriptorName(*kernel), builder.getInt8Ty())
               : makeThunk(*module.getFunction(std::get<std::string>(entry))));
  }
  if (tables.exportsCaller)
    entries.push_back(annotated.lookup(callerAnnotation));
  GlobalVariable *exports = global(
      record({release, string(KERNELC_VERSION), string(tables.manifest), string(tables.stubs),
              array(entries), array({}), source, global(null(), /*isConstant=*/false)}));
  if (tables.purpose == ExportTables::Purpose::Specialization) {
    exports->setLinkage(GlobalValue::ExternalLinkage);
    exports->setName(kc::abi::specialization_symbol);
    return;
  }
  GlobalVariable *pointer = global(exports);
  pointer->setSection(kc::abi::exports_section);
  appendToUsed(module, pointer);
}

void TableWriter::addImports(GlobalVariable &exports) {
  SmallVector<Function *> functions;
  SmallVector<Constant *> imports;
  for (Function &function : module)
    if (function.isDeclaration() && function.getName().starts_with("kc_")) {
      functions.push_back(&function);
      imports.push_back(record({string(function.getName()), null()}));
    }
  Constant *table = array(imports, /*isConstant=*/false);
  for (auto [position, function] : enumerate(functions)) {
    startBody(*function);
    Value *address = builder.CreateConstGEP1_64(builder.getPtrTy(), table->getAggregateElement(0U),
                                                2 * position + 1);
    const SmallVector<Value *> arguments(make_pointer_range(function->args()));
    CallInst *call = builder.CreateCall(function->getFunctionType(),
                                        builder.CreateLoad(builder.getPtrTy(), address), arguments);
    call->setAttributes(function->getAttributes());
    if (call->getType()->isVoidTy())
      builder.CreateRetVoid();
    else
      builder.CreateRet(call);
  }
  SmallVector<Constant *> fields;
  for (Value *field : exports.getInitializer()->operand_values())
    fields.push_back(cast<Constant>(field));
  fields[importsField] = table;
  exports.setInitializer(record(fields));
}

void addExportTables(Module &module, const ExportTables &tables) {
  TableWriter(module).write(tables);
}

void pruneToExports(Module &module, ModuleAnalysisManager &analyses) {
  GlobalVariable *exports = module.getGlobalVariable(kc::abi::specialization_symbol);
  if (!exports)
    return;
  module.setModuleInlineAsm("");
  SmallVector<WeakVH> variables;
  for (GlobalVariable &variable : make_early_inc_range(module.globals())) {
    if (variable.hasAppendingLinkage())
      variable.eraseFromParent();
    else if (!variable.isConstant() && !variable.hasPrivateLinkage())
      variables.emplace_back(&variable);
  }
  for (GlobalValue &value : module.global_values()) {
    if (auto *object = dyn_cast<GlobalObject>(&value))
      object->setComdat(nullptr);
    if (&value != exports && !value.isDeclarationForLinker() && !value.hasLocalLinkage())
      value.setLinkage(GlobalValue::InternalLinkage);
  }
  GlobalDCEPass().run(module, analyses);
  // The library would have a copy of its own, with another value than the program's.
  for (const WeakVH &variable : variables)
    if (variable && variable->getName().starts_with("kc.kernel."))
      module.getContext().emitError(
          appendTag("a kernel that is specialised at run time cannot call a function of another "
                    "file; define that in a header, or instantiate the kernel in its own file",
                    Tag::Unsupported));
    else if (variable)
      module.getContext().emitError(appendTag(
          "an argument of a specialised kernel gets its default or its conversion from the "
          "variable '" +
              demangle(variable->getName()) + "'; pass the value itself",
          Tag::Unsupported));
  TableWriter(module).addImports(*exports);
}

} // namespace kernelc
