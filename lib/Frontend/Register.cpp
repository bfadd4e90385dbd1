#include "kernelc/Frontend/Action.h"
#include "kernelc/Frontend/Attributes.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

namespace kernelc {

template <Attribute Kind> using Add = clang::ParsedAttrInfoRegistry::Add<AttributeInfo<Kind>>;

void registerPlugin() {
  static const clang::FrontendPluginRegistry::Add<Action> action("kernelc", "Compiles GPU kernels");
  static const Add<Attribute::Kernel> kernel("kc::kernel", "");
  static const Add<Attribute::TileKernel> tileKernel("kc::tile_kernel", "");
  static const Add<Attribute::Block> block("kc::block", "");
  static const Add<Attribute::Domain> domain("kc::domain", "");
  static const Add<Attribute::LaunchBounds> launchBounds("kc::launch_bounds", "");
  static const Add<Attribute::Warps> warps("kc::warps", "");
  static const Add<Attribute::Stages> stages("kc::stages", "");
  static const Add<Attribute::Split> split("kc::split", "");
  static const Add<Attribute::Spread> spread("kc::spread", "");
  static const Add<Attribute::FastestFormOnly> fastestFormOnly("kc::fastest_form_only", "");
  static const Add<Attribute::GeneralFormOnly> generalFormOnly("kc::general_form_only", "");
  static const Add<Attribute::HopperOnly> hopperOnly("kc::hopper_only", "");
  static const Add<Attribute::Device> device("kc::device", "");
}

} // namespace kernelc
