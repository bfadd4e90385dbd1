// A file's host code, reduced to what it says of the launches.
#pragma once

#include "Steps.h"

namespace kernelc::cuda {

/// Starts the name of a function that gives the pitch for rows of so many bytes.
inline constexpr llvm::StringLiteral pitchName = "kc.pitch";

/// A launch's call starts with six extents, as in `Launch`, and these. Each field of each parameter
/// follows.
enum LaunchOperand : unsigned { SharedBytesOperand = 6, CooperativeOperand, FirstFieldOperand };

/// By the host's stand-in for it, each variable of the device.
using Shadows = llvm::DenseMap<const llvm::Value *, llvm::GlobalVariable *>;

struct LaunchSite {
  Kernel *kernel;
  /// Null where the kernel's address goes somewhere that is not followed.
  llvm::CallBase *call;
  /// The call that gave the extents, which is another one after `<<<...>>>`. May be null.
  llvm::CallBase *configuration;
  /// Whether it is in a function whose every call was inlined, and so is known better elsewhere.
  bool isSuperseded = false;
  /// Without a `call`: whether the address leaves the file, and is not just lost in it.
  bool leavesFile = false;
  const Shadows *shadows = nullptr;
};

Shadows findShadows(const Program &program, llvm::Module &host);

/// Inlines the functions that launch kernels into their callers, and folds what is constant.
std::vector<LaunchSite> exposeLaunches(Program &program, llvm::Module &host,
                                       SourceContext &sources);

/// A new function whose calls touch none of the program's memory.
llvm::Function *declareOpaque(llvm::Module &module, const llvm::Twine &name, llvm::Type *result,
                              llvm::ArrayRef<llvm::Type *> params);

/// Marks which memory each function may change, and which pointers it may keep. `isWhole` says that
/// no other file uses this one's variables.
void inferMemoryEffects(llvm::Module &host, bool isWhole);
/// Lends each call a copy of the function's variable, which itself gets unknown contents if the
/// call may write. The variable can then become a plain value.
void separateLoans(llvm::Function &function);
/// Drops a struct's pointers to its own members where nothing reads them. It can then become plain
/// values.
void dropSelfReferences(llvm::Function &function);
/// Lets each local `std::vector` of integers or pointers that is made from a list and never resized
/// use that list for its elements. It can then be read as a table.
void keepVectorsInLists(llvm::Function &function);
/// Turns arithmetic on an address as an integer into steps from its pointer.
void restorePointers(llvm::Function &function);
/// The functions that store into a variable which `reader` reads, and which no other file can name.
llvm::SmallVector<llvm::Function *> findSetters(llvm::ArrayRef<llvm::Function *> readers);
/// Where a field of such a variable only ever holds one or two constants, as the last extent of a
/// `dim3` often does, makes each read of it a choice between those.
void foldSettledFields(llvm::Function &reader);
/// Makes one value of all the reads that are sure to agree.
void mergeReads(llvm::Module &host);

/// The device's names of the variables that the host code mentions.
llvm::StringSet<> findUsedVariables(llvm::Module &host);

} // namespace kernelc::cuda
