#include "kernelc/Support/Architecture.h"
#include "kernelc/Support/Toolkit.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

using namespace kernelc;
namespace fs = std::filesystem;

namespace {

TEST(Architecture, ReadsNames) {
  const Architecture hopper = llvm::cantFail(Architecture::parse("sm_90a"));
  EXPECT_EQ(hopper, (Architecture{90, true}));
  EXPECT_EQ(hopper.name(), "sm_90a");
  EXPECT_EQ(llvm::cantFail(Architecture::parse("sm_120")), (Architecture{120, false}));
}

TEST(Architecture, TakesTheNewestEarlierChipForAnUnlistedOne) {
  const std::pair<const char *, unsigned> bases[] = {
      {"sm_102", 100}, {"sm_107", 103}, {"sm_107a", 103}, {"sm_111", 110}, {"sm_130", 121}};
  for (const auto &[name, base] : bases)
    EXPECT_EQ(llvm::cantFail(Architecture::parse(name)), (Architecture{base, false})) << name;
}

TEST(Architecture, PicksAPtxVersionThatKnowsIt) {
  EXPECT_EQ((Architecture{75, false}).ptxVersion(), 80U);
  EXPECT_EQ((Architecture{88, false}).ptxVersion(), 90U);
  EXPECT_EQ((Architecture{100, true}).ptxVersion(), 86U);
}

TEST(Architecture, ListsTheChoicesForAnUnknownName) {
  for (const char *name :
       {"", "90", "sm_70", "sm_80a", "sm_91", "sm_090", "sm_90aa", "sm_0107", "sm_107aa", "sm_900"})
    EXPECT_THAT(llvm::toString(Architecture::parse(name).takeError()),
                testing::HasSubstr("sm_89, sm_90, sm_90a, sm_100"))
        << name;
}

class ToolkitSearch : public testing::Test {
protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "toolkit-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    root = fs::canonical(pattern);
    unsetenv("CUDA_HOME");
    unsetenv("CUDA_PATH");
  }
  void TearDown() override { fs::remove_all(root); }

  std::string create(const char *relative) {
    const fs::path path = root / relative;
    fs::create_directories(path.parent_path());
    std::ofstream(path).put('\n');
    fs::permissions(path, fs::perms::owner_all);
    return path;
  }

  fs::path root;
};

TEST_F(ToolkitSearch, AnExplicitPathIsTheOnlyPlace) {
  create("home/bin/ptxas");
  setenv("CUDA_HOME", (root / "home").c_str(), 1);
  const std::string libdevice = create("given/nvvm/libdevice/libdevice.10.bc");
  const Toolkit toolkit = Toolkit::find((root / "given").string());
  EXPECT_EQ(toolkit.ptxas, "");
  EXPECT_EQ(toolkit.libdevice, libdevice);
}

TEST_F(ToolkitSearch, CudaHomeComesBeforePath) {
  const std::string ptxas = create("home/bin/ptxas");
  create("other/bin/ptxas");
  setenv("CUDA_HOME", (root / "home").c_str(), 1);
  setenv("PATH", (root / "other/bin").c_str(), 1);
  EXPECT_EQ(Toolkit::find().ptxas, ptxas);
}

TEST_F(ToolkitSearch, FollowsALinkOnPathIntoDebiansLayout) {
  fs::create_symlink(create("usr/bin/ptxas"), root / "ptxas");
  const std::string libdevice = create("usr/lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc");
  setenv("PATH", root.c_str(), 1);
  const Toolkit toolkit = Toolkit::find();
  EXPECT_EQ(toolkit.ptxas, root / "ptxas");
  EXPECT_EQ(toolkit.libdevice, libdevice);
}

TEST_F(ToolkitSearch, FindsTheHeadersOfACondaEnvironment) {
  create("env/bin/ptxas");
  const fs::path header = create("env/targets/x86_64-linux/include/cuda_runtime.h");
  create("env/targets/sbsa-linux/include/cuda_runtime.h");
  const auto isConda = testing::AnyOf(header.parent_path().string(),
                                      (root / "env/targets/sbsa-linux/include").string());
  EXPECT_THAT(Toolkit::findHeaders((root / "env").string()), isConda);
  setenv("PATH", (root / "env/bin").c_str(), 1);
  EXPECT_THAT(Toolkit::findHeaders(), isConda);
  EXPECT_EQ(Toolkit::findHeaders(root.string()), "");
}

} // namespace
