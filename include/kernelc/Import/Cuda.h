// From the LLVM IR of a CUDA file to kernels that the prover can read. docs/cuda.md gives the
// model.
#pragma once

#include "kernelc/Support/Diagnostic.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

#include <array>
#include <map>
#include <memory>
#include <optional>

namespace mlir {
class MLIRContext;
class ModuleOp;
template <typename> class OwningOpRef;
} // namespace mlir

namespace kernelc::cuda {

/// The bytes of an element; 1 for an array or 0 for a variable; the extents after the first.
using Shape = llvm::SmallVector<int64_t, 4>;

/// An integer or a pointer inside a variable, or the whole variable.
struct Field {
  enum class Kind : std::uint8_t { Signed, Unsigned, Pointer };

  /// As an expression: "n" or "image.size[1]".
  std::string name;
  uint64_t offset = 0;
  unsigned bytes = 0;
  Kind kind = Kind::Signed;
  /// Of what a pointer points to.
  Shape shape = {1, 1};
  /// For one of a launch's unknowns that is not free, which of the host's values it stands for.
  std::string lost = {};
};

struct Variable {
  std::string name;
  std::vector<Field> fields;

  const Field *findField(uint64_t offset) const;
};

/// One way in which the host code starts a kernel.
struct Launch {
  /// No line if nothing is known of the launch.
  Frame place;
  /// In the device's module, and still without a terminator. It computes the values below from the
  /// `unknowns`, which are what the analysis of the host code could not follow.
  llvm::Function *entry = nullptr;
  Variable unknowns;
  /// The block's extents and then the grid's. Null where nothing is known.
  std::array<llvm::Value *, 6> extents{};
  /// The bytes of dynamic shared memory, or null.
  llvm::Value *sharedBytes = nullptr;
  /// False if it is certainly no cooperative launch.
  bool mayBeCooperative = true;
  /// For each field of each parameter, its value or null. A pointer can only be known to be null.
  std::vector<llvm::Value *> arguments;
  /// Why its null extents and arguments are not known. If empty, they are free.
  std::string lost;
  /// Whether it stands for launches in the file, which may use the axes that the kernel never
  /// reads.
  bool mayUseAnyAxis = false;
  /// The pointers among the arguments whose arrays the program has filled, so that a witness is not
  /// free to choose their contents.
  std::vector<std::string> lostArrays;
  /// What the host code has tested on the way.
  llvm::SmallVector<llvm::Value *> conditions;

  /// Of a pointer among the arguments: its parameter, and its offset in that.
  using Place = std::pair<unsigned, uint64_t>;
  /// The pointer at `second` is that at `first`, or else the address of `variable`, plus so many
  /// bytes.
  struct Alias {
    Place first, second;
    llvm::Value *bytes;
    llvm::GlobalVariable *variable = nullptr;
  };
  llvm::SmallVector<Alias, 0> aliases;

  /// For each `n` below 2^31, `(umulhi(n, multiplier) + n) >> shift` is `n / divisor`.
  struct Reciprocal {
    llvm::Value *multiplier, *shift, *divisor;
  };
  llvm::SmallVector<Reciprocal, 0> reciprocals;
};

struct Kernel {
  llvm::Function *function = nullptr;
  /// With its template arguments.
  std::string name;
  Frame place;
  std::vector<Variable> params;
  /// Its template's integer parameters.
  std::map<std::string, int64_t, std::less<>> constants;
  /// Otherwise it is not checked, and is listed only so that its launches are not taken for those
  /// of an unknown kernel.
  bool isSelected = true;
  /// Never empty if it is selected, once `findLaunches` has run.
  std::vector<Launch> launches;
};

struct Program {
  /// `device` must be unoptimised, and have full debug information.
  Program(std::unique_ptr<llvm::Module> device, SourceContext &sources);

  std::unique_ptr<llvm::Module> device;
  std::vector<Kernel> kernels;
  llvm::DenseMap<const llvm::GlobalVariable *, Variable> variables;
  /// The `__constant__` variables that are taken to keep their initial values.
  llvm::SmallVector<llvm::GlobalVariable *> tables;
};

/// The attribute of the functions that were linked into a file's host code from other files.
inline constexpr llvm::StringLiteral otherFileAttribute = "kc.other_file";

/// Fills in the kernels' launches and the program's tables. `host` is the same file's host code,
/// unoptimised and with its kernels registered. Null means that it neither launches a kernel nor
/// sets a variable.
void findLaunches(Program &program, llvm::Module *host, SourceContext &sources);

/// A condition in the notation of C, over integers that do not wrap.
struct Assumption {
  /// A number, a name, or an operator and its operands.
  struct Expression {
    std::string token;
    std::vector<Expression> operands;
  };

  static llvm::Expected<Assumption> parse(llvm::StringRef text);
  /// The first name that means nothing in `kernel`, if there is one.
  std::optional<std::string> findUnknownName(const Program &program, const Kernel &kernel) const;

  std::string text;
  Expression root;
  std::vector<std::string> names;
};

/// What the user says of every launch.
struct Preconditions {
  std::optional<std::array<int32_t, 3>> block, grid;
  std::vector<Assumption> assumptions;
  /// Whether a parameter that serves only as a stride keeps rows apart.
  bool assumesStrides = false;
};

/// Gives a module with one `simt.kernel` in unstructured control flow, or null after reporting what
/// the prover cannot follow. Each assumption that it makes is reported as a remark. Uses up
/// `program`. Sets `hasMbarriers` if some of its barriers stand for those.
mlir::OwningOpRef<mlir::ModuleOp> importKernel(Program &program, const Kernel &kernel,
                                               const Launch &launch, const Preconditions &given,
                                               SourceContext &sources, mlir::MLIRContext &context,
                                               bool &hasMbarriers);

} // namespace kernelc::cuda
