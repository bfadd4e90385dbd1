#include "Callers.h"

#include "Clang.h"
#include "Tokens.h"
#include "kernelc/Import/HostRecords.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace kernelc::cuda {

/// Of the other files that are compiled for one.
static constexpr size_t maxLinked = 16;
/// Its second argument is a kernel's stub.
static constexpr StringLiteral registrarName = "__cudaRegisterFunction";

static SmallVector<CallBase *> getRegistrations(Module &host) {
  SmallVector<CallBase *> calls;
  if (Function *registrar = host.getFunction(registrarName))
    for (User *user : registrar->users())
      if (auto *call = dyn_cast<CallBase>(user); call && call->arg_size() > 1)
        calls.push_back(call);
  return calls;
}

/// Whether a caller may pass it a size, or one array twice.
static bool takesLaunchValues(const Function &function) {
  unsigned arrays = 0;
  for (const Argument &param : function.args()) {
    if (param.getType()->isIntegerTy() || param.hasByValAttr())
      return true;
    arrays += param.getType()->isPointerTy() && param.getDereferenceableBytes() == 0;
  }
  return arrays > 1;
}

static bool isStub(Function &function) {
  return any_of(getRegistrations(*function.getParent()), [&](CallBase *registration) {
    return registration->getArgOperand(1) == &function;
  });
}

/// The stubs, and the functions that lead to one.
static SmallVector<Function *> findLaunchers(Module &host) {
  SetVector<Value *> reached;
  for (CallBase *registration : getRegistrations(host))
    reached.insert(registration->getArgOperand(1));
  SmallVector<Function *> launchers;
  for (size_t next = 0; next < reached.size(); ++next) {
    if (auto *function = dyn_cast<Function>(reached[next]); function && function->getSubprogram())
      launchers.push_back(function);
    for (User *user : reached[next]->users())
      reached.insert(isa<Instruction>(user) ? cast<Instruction>(user)->getFunction() : user);
  }
  return launchers;
}

/// The launchers of which another file's calls may tell something.
static SmallVector<Function *> findEntrances(Module &host) {
  return filter_to_vector(findLaunchers(host), [](Function *function) {
    return !function->isDiscardableIfUnused() && function->getSubprogram()->getName() != "main" &&
           (takesLaunchValues(*function) || isStub(*function));
  });
}

static bool hasMain(const Module &module) {
  const Function *main = module.getFunction("main");
  return main && !main->isDeclaration();
}

/// As a caller spells it.
static StringRef getIdentifier(const Function &function) {
  StringRef name = function.getSubprogram()->getName().split('<').first;
  name.consume_front("__device_stub__");
  return name;
}

/// The entrances among whose callers `other` is, by their symbols.
static SmallVector<std::string> findCalled(Module &other, ArrayRef<Function *> entrances) {
  SmallVector<std::string> symbols;
  for (const Function *entrance : entrances)
    if (const Function *own = other.getFunction(entrance->getName()); own && own->isDeclaration())
      symbols.emplace_back(own->getName());
  return symbols;
}

/// A project may hold several programs, whose names clash. A file with `main` is taken to be the
/// only one besides `host` to use what it defines, but is not the whole program.
static void prepareForLinking(Module &other, const Module &host) {
  for (CallBase *registration : getRegistrations(other))
    registration->eraseFromParent();
  for (Function &function : other)
    if (!function.isDeclaration())
      function.addFnAttr(otherFileAttribute);
  const bool isProgram = hasMain(other);
  for (GlobalValue &object : other.global_values()) {
    if (!object.hasExternalLinkage() || object.isDeclaration())
      continue;
    const GlobalValue *same = host.getNamedValue(object.getName());
    if (object.getName() == "main" || (same && !same->isDeclaration()))
      object.setName(object.getName() + "." + other.getSourceFileName());
    // One that the file does not use would be dropped, with its launches.
    else if (isProgram && !same && !object.use_empty())
      object.setLinkage(GlobalValue::InternalLinkage);
  }
  if (NamedMDNode *flags = other.getModuleFlagsMetadata())
    other.eraseNamedMetadata(flags);
}

/// Whether `function` takes integers and gives a number or a struct, as one that sizes a grid does.
static bool mayComputeSize(const Function &function) {
  return !function.arg_empty() && !function.isIntrinsic() &&
         (function.getReturnType()->isIntegerTy() || function.getReturnType()->isStructTy()) &&
         all_of(function.args(),
                [](const Argument &each) { return each.getType()->isIntegerTy(); });
}

/// Whether `call` may give a program's own record of its GPUs, from which the caller reads the warp
/// size. Other records are not worth compiling a file for.
static bool mayGiveWarpSize(const CallBase &call) {
  SmallVector<const User *> members;
  if (call.arg_empty() && call.getType()->isPointerTy())
    members.push_back(&call);
  for (size_t next = 0; next < members.size(); ++next)
    copy_if(members[next]->users(), std::back_inserter(members), IsaPred<GetElementPtrInst>);
  return any_of(members,
                [](const User *member) { return member->getName().contains_insensitive("warp"); });
}

/// Links the files that define such functions for the launchers. Without them, a size is just lost.
static void linkHelpers(Module &host, const Settings &settings, StringSet<> &linked) {
  // Each with whether it gives a record.
  std::map<std::string, bool> identifiers;
  for (Function *launcher : findLaunchers(host))
    for (Instruction &instruction : instructions(launcher))
      if (const auto *call = dyn_cast<CallBase>(&instruction))
        if (const Function *callee = call->getCalledFunction();
            callee && callee->isDeclaration() &&
            (mayComputeSize(*callee) || mayGiveWarpSize(*call))) {
          const std::string name = demangle(callee->getName());
          const StringRef qualified = StringRef(name).split('(').first;
          identifiers[qualified.substr(qualified.rfind(':') + 1).str()] = call->arg_empty();
        }
  for (const auto &[identifier, givesRecord] : identifiers) {
    const auto definers =
        filter_to_vector(make_pointer_range(settings.project),
                         [&](const Unit *each) { return mayDefine(each->path, identifier); });
    // Of several, some belong to other programs.
    if (definers.size() != 1 || linked.size() > maxLinked || linked.contains(definers[0]->path))
      continue;
    std::unique_ptr<Module> other =
        expectedToOptional(
            compileHost(*definers[0], settings, host.getContext(), /*hasTypes=*/givesRecord))
            .value_or(nullptr);
    if (!other)
      continue;
    linked.insert(definers[0]->path);
    if (givesRecord) {
      markConstantResults(*other);
      stripNonLineTableDebugInfo(*other);
    }
    prepareForLinking(*other, host);
    (void)Linker::linkModules(host, std::move(other));
  }
}

/// How many folders the two paths start with alike.
static size_t countSharedFolders(StringRef a, StringRef b) {
  const StringRef common = a.take_front(std::ranges::mismatch(a, b).in1 - a.begin());
  return common.count('/');
}

/// Whether `unit` defines the very symbols of the entrances that are spelt `name`, and not just a
/// member or a static function of that name.
static bool definesRivals(const Unit &unit, StringRef name, Module &host,
                          const Settings &settings) {
  const std::unique_ptr<Module> other =
      expectedToOptional(compileHost(unit, settings, host.getContext())).value_or(nullptr);
  return other && all_of(findEntrances(host), [&](const Function *entrance) {
           const Function *rival = other->getFunction(entrance->getName());
           return getIdentifier(*entrance) != name ||
                  (rival && !rival->isDeclaration() && rival->hasExternalLinkage());
         });
}

/// A project of many programs may define one function in several. `caller` is taken to mean another
/// than `unit`'s if a file with `main` lies nearer to it, and so does a definition.
static bool meansAnother(const Unit &caller, StringRef name, const Unit &unit, Module &host,
                         const Settings &settings) {
  const size_t own = countSharedFolders(caller.path, unit.path);
  const auto nearer = make_filter_range(settings.project, [&](const Unit &other) {
    return countSharedFolders(caller.path, other.path) > own;
  });
  return any_of(nearer, [](const Unit &other) { return mayDefine(other.path, "main"); }) &&
         any_of(nearer, [&](const Unit &other) {
           return mayDefine(other.path, name) && definesRivals(other, name, host, settings);
         });
}

std::vector<Message> linkCallers(Module &host, const Unit &unit, const Settings &settings) {
  std::vector<Message> warnings;
  // A file with `main` is taken for the whole program.
  if (hasMain(host))
    return warnings;
  // By default a link that fails ends the process.
  host.getContext().setDiagnosticHandlerCallBack([](const DiagnosticInfo *, void *) {});
  StringSet<> compiled{unit.path}, called, calledUnseen, searched;
  linkHelpers(host, settings, compiled);
  bool areTooMany = false;
  while (true) {
    // A caller's own functions may be called from yet another file.
    StringSet<> identifiers;
    for (const Function *entrance : findEntrances(host))
      if (searched.insert(entrance->getName()).second)
        identifiers.insert(getIdentifier(*entrance));
    if (identifiers.empty())
      break;
    for (const Unit &candidate : settings.project) {
      const StringSet<> named = findIdentifiers(candidate.path, identifiers);
      if (compiled.contains(candidate.path) || all_of(named.keys(), [&](StringRef name) {
            return meansAnother(candidate, name, unit, host, settings);
          }))
        continue;
      if (compiled.size() > maxLinked) {
        calledUnseen.insert_range(named.keys());
        areTooMany = true;
        continue;
      }
      Expected<std::unique_ptr<Module>> other = compileHost(candidate, settings, host.getContext());
      const SmallVector<std::string> symbols =
          other ? findCalled(**other, findEntrances(host)) : SmallVector<std::string>();
      if (other && symbols.empty())
        continue;
      compiled.insert(candidate.path);
      if (other) {
        prepareForLinking(**other, host);
        if (!Linker::linkModules(host, std::move(*other))) {
          called.insert_range(symbols);
          continue;
        }
      }
      calledUnseen.insert_range(named.keys());
      warnings.push_back(
          {{"its callers in '" + candidate.path + "' are not followed", {unit.path, 0, 0, ""}},
           false,
           {{other ? "the file cannot be linked" : toString(other.takeError()), {}}}});
    }
  }
  if (areTooMany)
    warnings.push_back({{"its callers are followed in only " + std::to_string(maxLinked) + " files",
                         {unit.path, 0, 0, ""}},
                        false});
  for (Function *entrance : findEntrances(host)) {
    if (isStub(*entrance))
      continue;
    if (calledUnseen.contains(getIdentifier(*entrance))) {
      // With a use, its parameters count as lost and not as free.
      appendToCompilerUsed(host, entrance);
    } else if (called.contains(entrance->getName()) ||
               (!settings.project.empty() && !entrance->use_empty())) {
      entrance->setLinkage(GlobalValue::InternalLinkage);
      entrance->setComdat(nullptr);
    }
  }
  return warnings;
}

void loseLaunchesByName(Program &program, const Settings &settings) {
  StringMap<Launch *> free;
  for (Kernel &kernel : program.kernels)
    if (Launch &launch = kernel.launches.front(); launch.place.line == 0 && launch.lost.empty())
      free[kernel.function->getName()] = &launch;
  if (free.empty())
    return;
  StringSet<> symbols;
  symbols.insert_range(free.keys());
  for (const Unit &other : settings.project)
    for (const auto &symbol : findStrings(other.path, symbols))
      if (!findIdentifiers(other.path,
                           {"cuModuleGetFunction", "cuLibraryGetKernel", "cudaLibraryGetKernel"})
               .empty())
        free[symbol.getKey()]->lost = "'" + other.path + "' looks the kernel up by its name";
}

} // namespace kernelc::cuda
