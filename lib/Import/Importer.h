// The state that Import's steps share, and the steps, in the order in which they run.
//
// No step may hide a race or turn an obligation into a fact: none removes, merges or speculates an
// access to anything but a thread's own variables.
#pragma once

#include "Markers.h"
#include "Objects.h"
#include "kernelc/Support/KernelInfo.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PassManager.h"

namespace kernelc::import {

/// The most instructions that a kernel may have once everything is inlined.
inline constexpr unsigned maxInstructions = 200'000;

/// The metadata that carries a shared array's description.
inline constexpr llvm::StringLiteral sharedNameKind = "kc.name";

/// A function whose calls keep a value alive. Unlike `llvm.fake.use`, they survive inlining.
inline constexpr llvm::StringLiteral keepName = "kc.keep";

/// A declaration with the first prefix stands for what the rest of its name describes, which an
/// adopted function uses. One with the second stands for a function that no bridge can call.
inline constexpr llvm::StringLiteral unknownCudaPrefix = "kc.unknown.",
                                     unbridgedPrefix = "kc.unbridged.";

/// The sync scopes that stand for `kc::Scope`'s values until `raiseKernel`.
inline constexpr llvm::StringLiteral scopeNames[] = {"block", "device", "system"};

/// What a check reports.
struct Reason {
  kc::abi::Fault fault;
  std::string what;
};

class Importer {
public:
  Importer(llvm::Module &module, SourceContext &sources);

  /// Reports an error at `where`, with its call chain.
  void error(const llvm::Instruction &where, Tag tag, const llvm::Twine &message,
             const llvm::Twine &reason = "");
  void unsupported(const llvm::Instruction &where, const llvm::Twine &what);
  unsigned getErrorCount() const { return errorCount; }
  CallChain getCallChain(const llvm::Instruction &where) const;

  llvm::ConstantInt *addReason(kc::abi::Fault fault, const llvm::Twine &what);
  const Reason &getReason(uint64_t number) const { return reasons[number]; }
  /// Numbers a string, for a marker's argument. An unknown number stands for an empty one.
  llvm::ConstantInt *addText(llvm::StringRef text) { return addReason(kc::abi::Fault::trap, text); }
  llvm::StringRef getText(uint64_t number) const {
    return number < reasons.size() ? llvm::StringRef(reasons[number].what) : "";
  }
  /// Makes the kernel fail unless `condition` holds.
  void createCheck(llvm::IRBuilderBase &builder, llvm::Value *condition, kc::abi::Fault fault,
                   const llvm::Twine &what, llvm::Value *index = nullptr,
                   llvm::Value *extent = nullptr);
  void createIndexCheck(llvm::IRBuilderBase &builder, llvm::Value *index, llvm::Value *extent,
                        const llvm::Twine &what);

  /// Runs one of LLVM's function passes, and tells whether it changed anything.
  template <typename Pass> bool runPass(Pass pass, llvm::Function &function) {
    const bool changed = !pass.run(function, analyses).areAllPreserved();
    analyses.clear(function, function.getName());
    return changed;
  }

  llvm::Module &module;
  SourceContext &sources;
  /// The kernel at hand, which takes the blame for code without a location.
  const KernelInfo *kernel = nullptr;
  /// The function that wraps it.
  const llvm::Function *entry = nullptr;
  /// Whether the code is only to be proved, under the rules of CUDA, and never to run.
  bool isCuda = false;
  /// Whether the code describes its variables to a debugger.
  bool hasVariables = false;

private:
  llvm::FunctionAnalysisManager analyses;
  std::vector<Reason> reasons;
  unsigned errorCount = 0;
};

/// A variable's name, quoted, or `fallback` if `value` has none that a user would know.
std::string describeVariable(const llvm::Value &value, llvm::StringRef fallback);

/// Defines the functions of the C library that the module calls and a GPU can run.
void linkDeviceLibrary(llvm::Module &module);

/// Gives the entry a scope, since inlined code keeps its lines only inside one.
llvm::DebugLoc createScope(llvm::Function &entry, const llvm::Function &kernel);

/// Wraps the kernel in a function without arguments, which reads them from parameter objects.
llvm::Function *createEntry(Importer &importer, ObjectTable &objects);

/// Rewrites a function as Clang made it: throws become traps, and assumptions become checks.
void prepareFunction(Importer &importer, llvm::Function &function);

/// Replaces a call of the math library, or a conversion of <kc/device/half.h>, by its one form.
void normaliseMath(llvm::Instruction &instruction);
/// Whether `function` is one that `simt.math` can call, with the right type.
bool isMathFunction(const llvm::Function &function);

/// Whether `normaliseMath` knows a function of this name and type.
bool isStandardMath(llvm::StringRef name, llvm::FunctionType *type);

/// Gives `bridge` a body at `loc` that calls `target`. One of them has CUDA's calling convention,
/// and one the host's. False if their parameters cannot be matched.
bool defineBridge(llvm::Function &bridge, llvm::Function &target, bool targetIsCuda,
                  const llvm::DebugLoc &loc);
std::string describeUnbridged(llvm::StringRef function);

/// Gives each lane of a reduction or of a math function on vectors a scalar call. False if `call`
/// is neither.
bool splitLanes(llvm::IntrinsicInst &call);

/// Rewrites the library's functions that would recurse.
void avoidLibraryRecursion(Importer &importer, llvm::Function &function);
/// If `function` gives the slice in a `std::optional`, has it check that there is one. It needs
/// the attributes that `prepareFunction` drops.
void checkOptionalSlice(Importer &importer, llvm::Function &function);
/// Turns the calls that `std::visit` makes through a table into direct ones.
bool resolveVisits(llvm::Function &function);
/// What can stand for `instruction`, if it is one of the library's needless uses of `long double`.
llvm::Value *foldLongDouble(llvm::Instruction &instruction);

/// Inlines callees bottom-up, preparing and simplifying each once.
class Inliner {
public:
  explicit Inliner(Importer &importer) : importer(importer) {}
  /// Leaves only the calls that cannot be inlined. False if the result would be too large.
  bool flatten(llvm::Function &function);
  static bool isRecursive(const llvm::CallBase &call);

private:
  enum class State : std::uint8_t { InProgress, Done, TooLarge };
  bool unfolds(llvm::CallInst &call) const;
  bool inlineCalls(llvm::Function &function, bool &changed);

  Importer &importer;
  llvm::DenseMap<llvm::Function *, State> states;
};

/// Knows which folds could change what a `kc::require` says.
class RequirementGuard {
public:
  RequirementGuard(Importer &importer, llvm::Function &function);
  /// Holds while no block changes.
  bool forbidsFolding(const llvm::Instruction &instruction) const;
  /// Inlines one of the function's calls, which must come from the last to the first.
  bool inlineCall(Importer &importer, llvm::CallInst &call);

private:
  bool precedesRequirement(const llvm::Instruction &instruction) const;

  /// Any caller may use a helper's result in a requirement.
  bool isHelper = false;
  bool inlinedRequirement = false;
  llvm::SmallPtrSet<const llvm::BasicBlock *, 8> earlierBlocks;
  llvm::DenseMap<const llvm::BasicBlock *, const llvm::Instruction *> lastRequirements;
};

/// Whether `value` is a shift whose amount may reach its width.
bool mayShiftTooFar(const llvm::Value &value);
void freezeResult(llvm::Instruction &instruction);

/// Promotes variables and folds pure arithmetic, until nothing changes.
/// Once pointers are resolved, `keepsAddresses` stops new ones from passing through a phi or
/// select.
void simplify(Importer &importer, llvm::Function &function, bool keepsAddresses = false);

/// Unrolls the constant-trip loops that `wanted` picks by an instruction in them.
bool unrollLoops(Importer &importer, llvm::Function &function,
                 llvm::function_ref<bool(llvm::Instruction &, llvm::BasicBlock &header)> wanted);

/// Turns each path that ends in a trap into a check on the path that does not.
void foldTraps(Importer &importer, llvm::Function &entry);

/// Makes a shared array of each `__shared__` variable of a CUDA file that the kernel uses.
void placeCudaShared(llvm::Function &entry);

/// Turns calls of `printf` into markers, and numbers the strings that markers take.
void resolveTexts(Importer &importer, llvm::Function &entry);

/// Reports whatever a GPU cannot run.
void rejectUnsupported(Importer &importer, llvm::Function &entry);

/// Reports what belongs to the other track.
void checkTrack(Importer &importer, llvm::Function &entry);
bool isTileMarker(Marker marker);
/// Whether its first argument is the handle of a slice.
bool isTileTransfer(Marker marker);

/// Leaves only the tile markers that become ops, with constant slices.
void resolveTiles(Importer &importer, llvm::Function &entry, ObjectTable &objects);

/// Numbers the shared arrays, and resolves the markers that ask about a handle or the contract.
void resolveHandles(Importer &importer, llvm::Function &entry, ObjectTable &objects);

/// Rewrites each use of a view in terms of the array that it is a part of.
void resolveViews(Importer &importer, llvm::Function &entry, ObjectTable &objects);

/// Makes variables of the `counter` markers, and states their values ahead of each access and
/// barrier.
void stateProgress(Importer &importer, llvm::Function &entry, ObjectTable &objects);

/// The objects that the handle of a marker may name, checked at run time if need be. Empty after
/// reporting a forged one.
llvm::SmallVector<unsigned> checkHandle(Importer &importer, llvm::CallInst &call,
                                        const ObjectTable &objects);

/// Reads unmodified copies of parameters and constants from their source.
void forwardCopies(llvm::Function &function, const ObjectTable &objects);
/// Does that, and expands the other copies to loads and stores.
void expandCopies(Importer &importer, llvm::Function &entry, ObjectTable &objects);

/// Gives atomics their scopes and raw pointers their objects. From here on, an access is volatile
/// if it is unsafe.
void resolveQualifiers(Importer &importer, llvm::Function &entry, ObjectTable &objects);

/// Makes every access name one object, an index tuple and a checked offset.
void resolvePointers(Importer &importer, llvm::Function &entry, ObjectTable &objects);

/// Leaves the function in the form that `raiseKernel` expects.
void finishEntry(Importer &importer, llvm::Function &entry, ObjectTable &objects);

} // namespace kernelc::import
