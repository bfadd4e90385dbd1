// libKernelcCompiler.so: tells Clang about the front end.

#include "kernelc/Frontend/Action.h"
#include "kernelc/Frontend/Attributes.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

using kernelc::Attribute;

template <Attribute Kind>
using AddAttribute = clang::ParsedAttrInfoRegistry::Add<kernelc::AttributeInfo<Kind>>;

static const clang::FrontendPluginRegistry::Add<kernelc::Action> action("kernelc",
                                                                        "Compiles GPU kernels");
static const AddAttribute<Attribute::Kernel> kernel("kc::kernel", "");
static const AddAttribute<Attribute::TileKernel> tileKernel("kc::tile_kernel", "");
static const AddAttribute<Attribute::Block> block("kc::block", "");
static const AddAttribute<Attribute::Domain> domain("kc::domain", "");
static const AddAttribute<Attribute::LaunchBounds> launchBounds("kc::launch_bounds", "");
static const AddAttribute<Attribute::Warps> warps("kc::warps", "");
static const AddAttribute<Attribute::Stages> stages("kc::stages", "");
static const AddAttribute<Attribute::Device> device("kc::device", "");
