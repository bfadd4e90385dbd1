// Runs the statements of one function on symbolic values.
#pragma once

#include "Memory.h"
#include "Summary.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SetVector.h"

namespace kernelc::ownership {

/// A call of a function or a constructor, with its operands evaluated.
struct Call {
  const clang::Expr *site;
  /// Null if it cannot be told.
  const clang::FunctionDecl *callee;
  llvm::ArrayRef<const clang::Expr *> arguments;
  /// The place of the object, or null.
  Value self = nullptr;
  const clang::Expr *selfSource = nullptr;

  llvm::StringRef getName() const { return getPlainName(*callee); }
};

/// The value of a glvalue is its place. Functions that model a call return null to decline it.
class Evaluator {
public:
  Evaluator(Checker &checker, const clang::FunctionDecl &function, const Outline &outline);

  // Expressions.cpp
  /// Its operands must have been run.
  void run(const clang::Stmt &stmt);
  void initialise(const clang::CXXCtorInitializer &initializer);
  /// Announce that an initialiser builds its object in place, before it is run.
  void placeVariable(const clang::VarDecl &variable);
  void placeMember(const clang::CXXCtorInitializer &initializer);
  Value getValue(const clang::Expr *expr);

  // Calls.cpp
  void destroy(const clang::VarDecl &variable);

  // Effects.cpp
  /// Notes that a write through an unknown pointer may reach what `value` points to.
  void loseTrack(Value value);
  /// `memory` must be that at the function's end, unless it never `returns`.
  Summary finish(bool returns);

  Memory memory;
  std::vector<Obligation> obligations;
  /// Inside a loop that is being run pass by pass, the condition for reaching the loop. A branch in
  /// such a pass may be there to skip it.
  Value loopContext = nullptr;

private:
  // Expressions.cpp
  Value evaluate(const clang::Expr &expr);
  /// For expressions that are not in the CFG.
  Value evaluateTree(const clang::Expr *expr);
  Value evaluateName(const clang::ValueDecl &decl);
  Value evaluateCast(const clang::CastExpr &cast);
  Value evaluateUnary(const clang::UnaryOperator &unary);
  Value evaluateBinary(const clang::BinaryOperator &binary);
  Value evaluateList(const clang::Expr &list, llvm::ArrayRef<clang::Expr *> inits);
  Value apply(clang::BinaryOperatorKind opcode, Value left, clang::QualType leftType, Value right,
              clang::QualType rightType);
  Value wrap(Value integer, clang::QualType type);
  Value getKey(const clang::FieldDecl &field);
  Value getBaseKey(clang::QualType base);
  Value getLocal(const void *entity) { return terms.make(Kind::Local, {}, 0, entity); }
  Value makeObject(llvm::ArrayRef<Value> elements);

  // Effects.cpp
  /// Loads an owner, allowing for a caller who passes one object under two names.
  Value loadOwner(Value place);
  void store(Value place, Value value, clang::QualType type = {});
  /// The object or number that `expr` denotes.
  Value read(const clang::Expr *expr);
  /// Also demands that an owner has not been given away.
  Value use(const clang::Expr *expr);
  Value useOwner(Value place, const clang::Expr *source);
  /// Also gives it away, if it is an rvalue.
  Value take(const clang::Expr *expr);
  void giveAway(Value place, const clang::Expr *source);
  void demand(Obligation obligation);
  bool isInTry(const clang::Expr *site) const;
  /// Treats what `value` points to as known to unseen code, which may change it from now on.
  void escape(Value value);
  void escapePlace(Value place);
  /// What was given to the unseen `call` itself stays given away.
  void forgetEscaped(const clang::Expr *call = nullptr);
  /// `mayKeep`: the callee may use a reference after it has returned.
  void passToUnseen(const clang::Expr *argument, bool mayKeep);

  // Substitution.cpp
  /// Leaves a call of `target` to the callers, if they may know it.
  void postpone(const Call &call, Value target);
  /// Takes on the obligations of a callee's indirect call, whose terms are already this function's.
  void resume(const IndirectCall &indirect, const clang::Expr *site);
  /// Takes on the obligations of a callee.
  void inherit(const Summary &summary, const Call &call,
               llvm::function_ref<Value(Value)> substitute);
  /// A function that runs `Later` has its obligations now, and effects that are unknown.
  enum class Timing : std::uint8_t { Now, Later };
  /// `inputs` has `this`, or null, and then each parameter.
  Value applySummary(const Summary &summary, const Call &call, llvm::ArrayRef<Value> inputs,
                     Timing timing);

  // Calls.cpp
  Value evaluateCall(const clang::CallExpr &expr);
  Value evaluateConstruction(const clang::CXXConstructExpr &expr);
  Value dispatch(const Call &call);
  Value callUnseen(const Call &call);
  /// The one call operator that the user wrote for a class, or null.
  const clang::FunctionDecl *findCallOperator(clang::QualType type);
  const clang::FunctionDecl *findTarget(const clang::Expr *callable);
  /// Calls `callable` from inside a library, with objects that have the values `arguments`. Any
  /// further parameters are unknown.
  Value invoke(const clang::Expr *site, const clang::Expr *callable,
               llvm::ArrayRef<Value> arguments, Timing timing);

  // HostApi.cpp
  Value callHostApi(const Call &call);
  Value callTensorMember(const Call &call, Value tensor);
  Value callLazyMember(const Call &call, Value yield);
  Value makeTensor(const Call &call);

  // Launches.cpp
  /// Checks that the `K` of `call` is a kernel, and returns it. Null if it cannot be told.
  const clang::FunctionDecl *findKernel(const Call &call,
                                        llvm::ArrayRef<const clang::Expr *> arguments);
  void launch(const Call &call, llvm::ArrayRef<const clang::Expr *> arguments,
              llvm::ArrayRef<Value> values);
  void collectSlices(clang::QualType type, Subject subject, const SliceParam &param,
                     llvm::SmallVectorImpl<Subject> &slices);

  // StandardLibrary.cpp
  Value callLibrary(const Call &call);
  Value callLibraryFunction(const Call &call);
  Value callContainerMember(const Call &call, clang::QualType type);
  Value callPointerMember(const Call &call, clang::QualType type);
  Value constructLibraryObject(clang::QualType type, llvm::ArrayRef<const clang::Expr *> arguments);
  /// Makes a call on the library's behalf, where the arguments are not yet converted.
  Value forward(const Call &call);
  Value assignTuple(const Call &call, clang::QualType type);
  /// The `type` that a library would make from forwarded `arguments`.
  Value build(clang::QualType type, llvm::ArrayRef<const clang::Expr *> arguments);

  Checker &checker;
  clang::ASTContext &ast;
  Terms &terms;
  Types &types;
  const clang::FunctionDecl &function;
  const Outline &outline;

  /// What `this` means in the source, which in a lambda is not the closure.
  Value self = nullptr;
  Value closure = nullptr;
  llvm::DenseMap<const clang::ValueDecl *, clang::FieldDecl *> captures;
  llvm::DenseMap<const clang::Expr *, Value> values, destinations;
  llvm::SmallSetVector<Value, 4> escapedPlaces, escapedValues, lostPlaces, writtenOwners;
  std::vector<IndirectCall> indirectCalls;
  bool runsUnseenCode = false;
};

} // namespace kernelc::ownership
