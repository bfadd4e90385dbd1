// Lists the distinct ways in which the host code launches each kernel.

#include "Slicer.h"

#include "llvm/IR/DebugInfoMetadata.h"

using namespace llvm;

namespace kernelc::cuda {

/// Of one kernel.
static constexpr size_t maxLaunches = 48, maxSites = 512;
static constexpr StringLiteral tooMany = "there are too many launches to follow";

/// Equal for two launches that say the same.
static std::string getKey(const Launch &launch) {
  std::string key;
  raw_string_ostream out(key);
  DenseMap<const Value *, size_t> numbers;
  auto print = [&](const Value *value) {
    if (const auto *constant = dyn_cast_or_null<ConstantInt>(value))
      out << constant->getValue() << ' ';
    else
      out << '%' << (isa_and_nonnull<Instruction>(value) ? numbers[value] : uintptr_t(value))
          << ' ';
  };
  for (const Instruction &instruction : launch.entry->front()) {
    numbers.try_emplace(&instruction, numbers.size() + 1);
    out << instruction.getOpcodeName() << instruction.getType()
        << (isa<CmpInst>(instruction) ? cast<CmpInst>(instruction).getPredicate() : 0) << ' ';
    for_each(instruction.operand_values(), print);
  }
  for_each(launch.extents, print);
  print(launch.sharedBytes);
  out << launch.mayBeCooperative;
  for_each(launch.arguments, print);
  for_each(launch.conditions, print);
  for (const Launch::Alias &alias : launch.aliases) {
    for (const auto &[param, offset] : {alias.first, alias.second})
      out << param << '.' << offset << ' ';
    print(alias.bytes);
    print(alias.variable);
  }
  for (const Launch::Reciprocal &reciprocal : launch.reciprocals)
    for_each(std::array{reciprocal.multiplier, reciprocal.shift, reciprocal.divisor}, print);
  for (const Field &unknown : launch.unknowns.fields)
    out << unknown.lost.empty();
  out << ' ' << launch.lostArrays.size();
  return key;
}

/// Steps to the next case. False after the last.
static bool advance(SmallVector<Choice> &choices) {
  while (!choices.empty() && ++choices.back().taken == choices.back().count)
    choices.pop_back();
  return !choices.empty();
}

/// Nothing if there are too many.
static std::optional<std::vector<Launch>> listCases(Module &device, const LaunchSite &site,
                                                    Analyses &analyses, Detail detail) {
  constexpr size_t maxTried = 64 * maxCases;
  std::vector<Launch> cases;
  SmallVector<Choice> choices;
  for (size_t tried = 0; tried < maxTried && cases.size() <= maxCases; ++tried) {
    Slicer slicer(device, site, analyses, choices, detail);
    if (slicer.run())
      cases.push_back(std::move(slicer.launch));
    else
      slicer.launch.entry->eraseFromParent();
    if (cases.size() <= maxCases && !advance(choices))
      return cases;
  }
  for (const Launch &launch : cases)
    launch.entry->eraseFromParent();
  return std::nullopt;
}

static std::vector<Launch> describeSite(Module &device, const LaunchSite &site, Analyses &analyses,
                                        bool hasArguments) {
  // The block's extents are copied first, so theirs are the last choices to be given up.
  for (size_t maxChoices = 4;; --maxChoices)
    for (const bool listsPowers : {true, false})
      if (auto cases = listCases(device, site, analyses, {maxChoices, listsPowers, hasArguments}))
        return std::move(*cases);
}

/// Stops soon after `maxLaunches`.
static std::vector<Launch> describeSites(Module &device, ArrayRef<LaunchSite> sites,
                                         std::map<Function *, Analyses> &analyses,
                                         bool hasArguments) {
  std::vector<Launch> launches;
  StringSet<> keys;
  for (const LaunchSite &site : sites) {
    if (launches.size() > maxLaunches)
      break;
    Function *function = site.call->getFunction();
    for (Launch &launch : describeSite(
             device, site, analyses.try_emplace(function, *function).first->second, hasArguments))
      if (keys.insert(getKey(launch)).second)
        launches.push_back(std::move(launch));
  }
  return launches;
}

/// How many functions were inlined around the launch.
static unsigned getDepth(const LaunchSite &site) {
  unsigned depth = 0;
  for (const DILocation *loc = site.call->getDebugLoc(); loc; loc = loc->getInlinedAt())
    ++depth;
  return depth;
}

static Launch createAnyLaunch(Module &device, StringRef lost) {
  Launch launch;
  launch.entry = createEntry(device);
  launch.lost = lost;
  return launch;
}

/// One launch for all the `sites`. It keeps only the constant extents on which they agree.
static Launch mergeSites(Module &device, ArrayRef<LaunchSite> sites) {
  Launch launch = createAnyLaunch(device, tooMany);
  launch.mayUseAnyAxis = true;
  for (const auto [number, extent] : enumerate(launch.extents)) {
    const auto given = map_to_vector(sites, [&, number = number](const LaunchSite &site) {
      return site.configuration ? site.configuration->getArgOperand(number) : nullptr;
    });
    if (auto *constant = dyn_cast_or_null<ConstantInt>(given.front());
        constant && constant->getValue().isStrictlyPositive() && all_equal(given))
      extent = constant;
  }
  return launch;
}

/// If the file never reaches a kernel's launch, the callers that rule it out are left aside.
static std::vector<Launch> describeLaunches(Module &device, const Kernel &kernel,
                                            ArrayRef<LaunchSite> sites,
                                            std::map<Function *, Analyses> &analyses) {
  std::map<unsigned, std::vector<LaunchSite>, std::greater<>> layers;
  for (const LaunchSite &site : sites)
    if (site.kernel == &kernel && site.call)
      layers[site.isSuperseded ? getDepth(site) : UINT_MAX].push_back(site);
  for (const auto &[depth, layer] : layers) {
    if (layer.size() > maxSites)
      return {mergeSites(device, layer)};
    std::vector<Launch> launches = describeSites(device, layer, analyses, /*hasArguments=*/true);
    if (launches.size() > maxLaunches) {
      launches = describeSites(device, layer, analyses, /*hasArguments=*/false);
      for (Launch &launch : launches)
        launch.lost = tooMany;
    }
    if (launches.size() > maxLaunches)
      return {mergeSites(device, layer)};
    if (!launches.empty())
      return launches;
  }
  return {};
}

void findLaunches(Program &program, Module *host, SourceContext &sources) {
  const StringSet<> used = host ? findUsedVariables(*host) : StringSet<>();
  constexpr unsigned constantSpace = 4;
  for (GlobalVariable &global : program.device->globals())
    if (global.getAddressSpace() == constantSpace && global.isExternallyInitialized() &&
        global.hasInitializer() && !global.getInitializer()->isNullValue() &&
        !used.contains(global.getName()))
      program.tables.push_back(&global);

  const Shadows shadows = host ? findShadows(program, *host) : Shadows();
  std::vector<LaunchSite> sites =
      host ? exposeLaunches(program, *host, sources) : std::vector<LaunchSite>();
  for (LaunchSite &site : sites)
    site.shadows = &shadows;
  std::map<Function *, Analyses> analyses;
  for (Kernel &kernel : program.kernels) {
    if (!kernel.isSelected)
      continue;
    kernel.launches = describeLaunches(*program.device, kernel, sites, analyses);
    const auto unfollowed = find_if(
        sites, [&](const LaunchSite &site) { return site.kernel == &kernel && !site.call; });
    if (kernel.launches.empty() || (unfollowed != sites.end() && unfollowed->leavesFile))
      kernel.launches.push_back(createAnyLaunch(*program.device, ""));
    else if (unfollowed != sites.end())
      kernel.launches.push_back(
          createAnyLaunch(*program.device, "the file has a launch whose kernel is not known"));
  }
}

} // namespace kernelc::cuda
