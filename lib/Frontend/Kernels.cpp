#include "kernelc/Frontend/Kernels.h"

#include "kernelc/Frontend/Attributes.h"
#include "kernelc/Frontend/Diagnostics.h"
#include "clang/AST/DeclFriend.h"
#include "clang/Basic/SourceManager.h"
#include "llvm/ADT/SetVector.h"

using namespace clang;

namespace kernelc {
namespace {

/// The integer arguments of one attribute.
struct Arguments {
  SourceLocation loc;
  SmallVector<int64_t, 3> values;
};

class ContractReader {
public:
  ContractReader(const FunctionDecl &kernel, KernelInfo &info) : kernel(kernel), info(info) {}
  bool read();

private:
  void refuse(SourceLocation loc, const Twine &message) {
    if (std::exchange(isValid, false))
      reportError(kernel.getASTContext(), loc, Tag::Contract, message);
  }
  std::optional<Arguments> getArguments(Attribute attribute, int64_t most, int64_t least = 1);
  void checkDeclaration();
  void readBlock(const Arguments &block, const std::optional<Arguments> &domain);

  const FunctionDecl &kernel;
  KernelInfo &info;
  bool isValid = true;
};

} // namespace

std::optional<Arguments> ContractReader::getArguments(Attribute attribute, int64_t most,
                                                      int64_t least) {
  std::optional<Arguments> result;
  const std::string name = "'" + getSpelling(attribute).str() + "'";
  const bool isHint =
      llvm::is_contained({Attribute::Warps, Attribute::Stages, Attribute::Split, Attribute::Spread,
                          Attribute::FastestFormOnly, Attribute::GeneralFormOnly},
                         attribute);
  for (const AnnotateAttr *use : findAttributes(kernel, attribute)) {
    Arguments own{use->getLocation(), {}};
    if (attribute != Attribute::HopperOnly && (info.track == kc::abi::Track::tile) != isHint)
      refuse(own.loc,
             name + (isHint
                         ? " applies only to a tile kernel"
                         : " does not apply to a tile kernel, whose threads the compiler chooses"));
    for (const Expr *argument : use->args()) {
      const std::optional<llvm::APSInt> value =
          argument->getIntegerConstantExpr(kernel.getASTContext());
      if (!value)
        refuse(argument->getExprLoc(), name + " takes integer constants");
      else if (*value < least || *value > most)
        refuse(argument->getExprLoc(), name + " takes values from " + Twine(least) + " to " +
                                           Twine(most) + ", but has " + toString(*value, 10));
      else
        own.values.push_back(value->getExtValue());
    }
    if (result && result->values != own.values)
      refuse(own.loc, name + " differs between the declarations of '" + info.name + "'");
    result = own;
  }
  return isValid ? result : std::nullopt;
}

void ContractReader::checkDeclaration() {
  const SourceLocation loc = kernel.getLocation();
  const auto *method = dyn_cast<CXXMethodDecl>(&kernel);
  if (!isKernel(kernel))
    refuse(loc, "'" + info.name + "' has a kernel's contract, but lacks [[kc::kernel]]");
  if (info.track == kc::abi::Track::tile && !findAttributes(kernel, Attribute::Kernel).empty())
    refuse(loc, "'" + info.name + "' cannot be both a [[kc::kernel]] and a [[kc::tile_kernel]]");
  if (isDeviceFunction(kernel))
    refuse(loc, "a kernel cannot be a [[kc::device]] function");
  if (method && !method->isStatic())
    refuse(
        loc,
        "a kernel must be a free function or a static member; pass a lambda as an argument of one");
  if (!kernel.getReturnType()->isVoidType())
    refuse(loc, "a kernel must return void, but '" + info.name + "' returns '" +
                    kernel.getReturnType().getAsString(kernel.getASTContext().getPrintingPolicy()) +
                    "'");
  if (kernel.isVariadic())
    refuse(loc, "a kernel cannot take a C-style '...'");
  if (kernel.isConsteval())
    refuse(loc, "a kernel cannot be 'consteval'");
  if (kernel.getType()->castAs<FunctionProtoType>()->isNothrow())
    refuse(loc, "a kernel cannot be 'noexcept', since launching it may throw");
}

void ContractReader::readBlock(const Arguments &block, const std::optional<Arguments> &domain) {
  std::array<int32_t, 3> &shape = info.block.emplace(std::array{1, 1, 1});
  llvm::copy(block.values, shape.begin());
  const int64_t threads = int64_t{shape[0]} * shape[1] * shape[2];
  constexpr int maxDepth = 64;
  if (threads > kc::abi::max_block_threads)
    refuse(block.loc, "this block has " + Twine(threads) +
                          " threads, but a block may have at most " +
                          Twine(kc::abi::max_block_threads));
  if (shape[2] > maxDepth)
    refuse(block.loc,
           "this block's z is " + Twine(shape[2]) + ", but it may be at most " + Twine(maxDepth));
  if (info.maxThreads && threads > *info.maxThreads)
    refuse(block.loc, "this block has " + Twine(threads) +
                          " threads, but 'kc::launch_bounds' allows " + Twine(*info.maxThreads));
  if (!domain)
    info.domain = static_cast<int32_t>(block.values.size());
  else if (llvm::any_of(ArrayRef(shape).drop_front(info.domain),
                        [](int32_t extent) { return extent > 1; }))
    refuse(domain->loc,
           "the block has more axes than the " + Twine(info.domain) + " of this domain");
}

bool ContractReader::read() {
  if (!findAttributes(kernel, Attribute::TileKernel).empty()) {
    info.track = kc::abi::Track::tile;
    info.domain = 3;
  }
  checkDeclaration();
  if (const std::optional<Arguments> bounds =
          getArguments(Attribute::LaunchBounds, kc::abi::max_block_threads)) {
    info.maxThreads = bounds->values[0];
    if (bounds->values.size() > 1)
      info.minBlocks = bounds->values[1];
  }
  const std::optional<Arguments> domain = getArguments(Attribute::Domain, 3);
  if (domain)
    info.domain = static_cast<int32_t>(domain->values[0]);
  if (const std::optional<Arguments> block =
          getArguments(Attribute::Block, kc::abi::max_block_threads))
    readBlock(*block, domain);
  if (const std::optional<Arguments> warps =
          getArguments(Attribute::Warps, kc::abi::max_block_threads / kc::abi::warp_size)) {
    info.warps = warps->values[0];
    if (!llvm::isPowerOf2_64(warps->values[0]))
      refuse(warps->loc, "'kc::warps' takes a power of two, but has " + Twine(warps->values[0]));
  }
  constexpr int mostStages = 16;
  if (const std::optional<Arguments> stages =
          getArguments(Attribute::Stages, mostStages, /*least=*/0);
      stages && stages->values[0] != 0)
    info.stages = stages->values[0];
  if (const std::optional<Arguments> split =
          getArguments(Attribute::Split, kc::abi::max_cluster_blocks))
    info.split = split->values.empty() ? 0 : split->values[0];
  if (const std::optional<Arguments> spread =
          getArguments(Attribute::Spread, kc::abi::max_cluster_blocks)) {
    info.spread = spread->values[0];
    if (info.split)
      refuse(spread->loc, "a kernel can have 'kc::split' or 'kc::spread', but not both");
  }
  info.fastestFormOnly = getArguments(Attribute::FastestFormOnly, 0).has_value();
  if (const std::optional<Arguments> general = getArguments(Attribute::GeneralFormOnly, 0)) {
    info.generalFormOnly = true;
    if (info.fastestFormOnly)
      refuse(general->loc,
             "a kernel can have 'kc::fastest_form_only' or 'kc::general_form_only', but not both");
  }
  if (const std::optional<Arguments> only = getArguments(Attribute::HopperOnly, 1, /*least=*/0))
    info.hopperOnly = only->values.empty() || only->values[0] != 0;

  return isValid;
}

static void collectAnnotated(Decl *decl, llvm::SetVector<FunctionDecl *> &found) {
  if (auto *befriended = dyn_cast<FriendDecl>(decl); befriended && befriended->getFriendDecl())
    decl = befriended->getFriendDecl();
  if (auto *function = dyn_cast<FunctionDecl>(decl)) {
    auto isOurs = [](const AnnotateAttr *annotation) {
      return annotation->getAnnotation().starts_with("kc::");
    };
    if (llvm::any_of(function->specific_attrs<AnnotateAttr>(), isOurs) &&
        function->doesThisDeclarationHaveABody() && !function->isDependentContext())
      found.insert(function);
  } else if (isa<NamespaceDecl, LinkageSpecDecl, ExportDecl, CXXRecordDecl>(decl)) {
    for (Decl *inner : cast<DeclContext>(decl)->noload_decls())
      collectAnnotated(inner, found);
  }
}

static std::string describeKernel(const FunctionDecl &kernel) {
  PrintingPolicy policy = kernel.getASTContext().getPrintingPolicy();
  policy.SuppressUnwrittenScope = true;
  policy.AnonymousTagLocations = false;
  std::string name;
  llvm::raw_string_ostream stream(name);
  kernel.getNameForDiagnostic(stream, policy, /*Qualified=*/true);
  return name;
}

static llvm::SetVector<FunctionDecl *> findAnnotated(ArrayRef<Decl *> decls) {
  llvm::SetVector<FunctionDecl *> functions;
  for (Decl *decl : decls)
    collectAnnotated(decl, functions);
  return functions;
}

std::vector<const FunctionDecl *> findDeviceFunctions(ArrayRef<Decl *> decls) {
  std::vector<const FunctionDecl *> functions;
  for (const FunctionDecl *function : findAnnotated(decls))
    if (isDeviceFunction(*function) &&
        !isDiscardableGVALinkage(function->getASTContext().GetGVALinkageForFunction(function)))
      functions.push_back(function);
  return functions;
}

std::vector<Kernel> findKernels(Sema &sema, ArrayRef<Decl *> decls) {

  std::vector<Kernel> kernels;
  for (FunctionDecl *function : findAnnotated(decls)) {
    if (isDeviceFunction(*function) && !isKernel(*function))
      continue;
    KernelInfo info;
    info.descriptor = getDescriptorName(kernels.size());
    info.name = describeKernel(*function);
    const PresumedLoc place =
        function->getASTContext().getSourceManager().getPresumedLoc(function->getLocation());
    info.place = {place.getFilename(), place.getLine(), place.getColumn(), info.name};
    if (ContractReader(*function, info).read() && readSignature(sema, *function, info))
      kernels.push_back({function, std::move(info)});
  }
  return kernels;
}

} // namespace kernelc
