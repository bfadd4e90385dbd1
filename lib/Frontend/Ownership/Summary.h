// What a function means to its callers.
//
// Each function is analysed once, with symbols for its parameters and for what they point to. What
// it needs of its tensors becomes obligations. One that is broken whatever the symbols stand for is
// an error there; one that depends on them passes to the callers, who put in what they know. So an
// error appears at the call that causes it.
#pragma once

#include "Terms.h"
#include "Types.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/StmtCXX.h"

#include <deque>

namespace kernelc::ownership {

/// A slice among a kernel's parameters, or inside one.
struct SliceParam {
  const clang::FunctionDecl *kernel;
  const clang::ParmVarDecl *param;
  /// The way from the parameter to the slice, such as ".in[1]".
  std::string path;
  bool writes;
};

struct Subject {
  Value value = nullptr;
  /// What the user wrote for it, as near to the obligation's function as is known.
  const clang::Expr *source = nullptr;
  const SliceParam *slice = nullptr;
};

struct Obligation {
  enum class Rule : std::uint8_t {
    Owned,       ///< `first` was not given away.
    Apart,       ///< The output `first` does not overlap `second`.
    ApartOrSame, ///< That, or the two are the very same view.
    Unrepeated,  ///< The output `first` does not overlap itself.
  };

  Rule rule;
  Subject first, second;
  /// The use or the launch, or else the call of `callee`, in which `cause` arose.
  const clang::Expr *site = nullptr;
  const clang::FunctionDecl *callee = nullptr;
  const Obligation *cause = nullptr;
  /// It applies where both hold. An overlap is an error even if `context` may be false, since that
  /// code could never work. But `guard` may be what prevents the overlap, so it must be settled.
  Value context = nullptr, guard = nullptr;
  /// Inside a `try`, where the program may be ready for the launch to refuse.
  bool isCaught = false;
};

/// A call through a function pointer or a `std::function` that only a caller knows.
struct IndirectCall {
  Value target, guard;
  /// For each argument, its place if it is a reference, and else its value.
  llvm::SmallVector<std::pair<Value, bool>, 2> arguments;
  bool isCaught;
};

struct Summary {
  std::vector<Obligation> obligations;
  std::vector<IndirectCall> indirectCalls;
  /// The new values of objects that outlive the call.
  std::vector<std::pair<Value, Value>> writes;
  /// Values whose pointers, and places that themselves, unseen code may have kept.
  std::vector<Value> escapedValues, escapedPlaces;
  Value result = nullptr;
  /// When the function returns normally.
  Value returns = nullptr;
  bool runsUnseenCode = false;
};

/// What one walk over a function's syntax tells.
struct Outline {
  unsigned size = 0;
  bool usesHost = false, usesSlices = false, hasDestructors = false;
  llvm::SmallVector<const clang::CXXTryStmt *, 0> tries;
  llvm::SmallVector<const clang::LambdaExpr *, 0> lambdas;
  llvm::SmallVector<const clang::CallExpr *, 0> kernelCalls;
};

/// The state of the check of one file.
class Checker {
public:
  explicit Checker(clang::ASTContext &ast) : ast(ast) {}

  void check(const clang::Decl &decl);
  /// Null if the function has to be treated as unseen code.
  const Summary *getSummary(const clang::FunctionDecl &function);
  /// Reports those of a function's obligations that are broken, and returns those for its callers.
  std::vector<Obligation> settle(llvm::ArrayRef<Obligation> obligations, bool isLambda);
  /// False if `site` already has an error.
  bool claimError(const clang::Expr *site) { return blamed.insert(site->getExprLoc()).second; }

  clang::ASTContext &ast;
  Terms terms;
  Types types;
  std::deque<SliceParam> sliceParams;
  /// For each move that an error has pointed to, the line of the last such error.
  llvm::DenseMap<const void *, unsigned> blamedMoves;

private:
  struct Function {
    Outline outline;
    const Summary *summary = nullptr;
    bool isChecked = false, isVisited = false, callsItself = false;
  };

  Function &getFunction(const clang::FunctionDecl &definition);
  void checkFunction(const clang::FunctionDecl &definition);
  const Summary *summarise(const clang::FunctionDecl &definition, Function &function);

  llvm::DenseMap<const clang::FunctionDecl *, std::unique_ptr<Function>> functions;
  std::deque<Summary> summaries;
  /// The functions being analysed, innermost last.
  llvm::SmallVector<Function *> active;
  /// Each instantiation of a template would repeat its errors.
  llvm::DenseSet<clang::SourceLocation> blamed;
};

/// A summary with all its obligations unsettled; nothing if the function is beyond the limits.
std::optional<Summary> analyse(Checker &checker, const clang::FunctionDecl &function,
                               const Outline &outline);

// Report.cpp
void reportOverlap(const clang::ASTContext &ast, const Obligation &obligation);
/// `moved` is the value that the use met.
void reportMoved(const clang::ASTContext &ast, const Obligation &obligation, Value moved,
                 bool isCertain);

} // namespace kernelc::ownership
