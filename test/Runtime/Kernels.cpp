#include "Kernels.h"

#include <kc/release.h>

#include <algorithm>
#include <condition_variable>
#include <set>

namespace kc::test {

Stub::Stub(KernelSpec spec) : spec_(std::move(spec)) {
  if (spec_.gpu.empty())
    spec_.gpu.push_back({spec_.name, nullptr, 0, 0, 0, 0, 0, 0, 0});
  cpu_entries_ = {spec_.cpu.data(), spec_.cpu.size()};
  gpu_entries_ = {spec_.gpu.data(), spec_.gpu.size()};
  images_.push_back({abi::Format::cpu, 0, 0, {}, {&cpu_entries_, 1}});
  if (spec_.ptx) {
    // A GPU tries this first, and must fall back to the PTX.
    for (const std::uint32_t arch : {80, 90})
      images_.push_back({abi::Format::cubin, arch, 0, {"damaged", 7}, {&gpu_entries_, 1}});
    images_.push_back(
        {abi::Format::ptx, 75, 0, {spec_.ptx, std::strlen(spec_.ptx)}, {&gpu_entries_, 1}});
  }
  module_ = {
      {images_.data(), images_.size()}, {spec_.sites.data(), spec_.sites.size()}, &module_state_};
  kernel_ = {.version = abi::release,
             .number = 0,
             .name = spec_.name,
             .module = &module_,
             .params = {},
             .slices = {},
             .check = spec_.check,
             .state = &kernel_state_,
             .argument_bytes = 0,
             .track = spec_.track,
             .block = {spec_.block.x, spec_.block.y, spec_.block.z},
             .domain = spec_.domain,
             .max_threads = spec_.max_threads,
             .whole_warps = spec_.whole_warps ? 1U : 0U};
}

void Stub::add_param(std::uint32_t size, std::uint32_t alignment, abi::Scalar type) {
  const std::uint32_t offset = ceil_div(kernel_.argument_bytes, alignment) * alignment;
  params_.push_back({spec_.params.at(params_.size()), offset, size, type});
  kernel_.params = {params_.data(), params_.size()};
  kernel_.argument_bytes = offset + size;
}

void Stub::add_slice(std::uint32_t rank, std::uint32_t element_size, abi::Access access,
                     const std::vector<int> &tile) {
  slices_.push_back(
      {params_.back().name, params_.back().offset, rank, element_size, {}, access, {}});
  std::ranges::copy(tile, slices_.back().tile);
  kernel_.slices = {slices_.data(), slices_.size()};
}

namespace {

struct MixArguments {
  abi::SliceData<2> a, b, out;
};

void mix_body(const void *arguments, abi::Thread *thread) {
  const auto &[a, b, out] = *static_cast<const MixArguments *>(arguments);
  const Index row = index_1d(*thread) / out.extents[1], column = index_1d(*thread) % out.extents[1];
  if (row < out.extents[0])
    at<unsigned>(out, row, column) =
        3 * at<unsigned>(a, row, column) + at<unsigned>(b, row, column);
}

bool mix_check(const void *arguments, const abi::Shape *, abi::FaultRecord *failure) {
  const auto &[a, b, out] = *static_cast<const MixArguments *>(arguments);
  failure->site = 1;
  return std::ranges::equal(a.extents, out.extents) && std::ranges::equal(b.extents, out.extents);
}

#define ADDRESS_IN(slice)                                                                          \
  "ld.param.u64 %address, [" slice "];\n"                                                          \
  "ld.param.u64 %stride, [" slice " + 24];  mul.lo.u64 %offset, %row, %stride;\n"                  \
  "ld.param.u64 %stride, [" slice " + 32];  mad.lo.u64 %offset, %column, %stride, %offset;\n"      \
  "mad.lo.u64 %address, %offset, 4, %address;\n"

// clang-format off
constexpr const char *mix_ptx = R"(
.version 6.3
.target sm_75
.address_size 64
.visible .entry mix(.param .align 8 .b8 a[48], .param .align 8 .b8 b[48],
                    .param .align 8 .b8 out[48]) {
  .reg .pred %outside;
  .reg .u32 %block, %thread, %x, %y;
  .reg .u64 %i, %rows, %columns, %row, %column, %address, %stride, %offset;
  mov.u32 %block, %ctaid.x;
  mov.u32 %thread, %tid.x;
  cvt.u64.u32 %i, %thread;
  mad.wide.u32 %i, %block, 64, %i;
  ld.param.u64 %rows, [out + 8];
  ld.param.u64 %columns, [out + 16];
  div.u64 %row, %i, %columns;
  rem.u64 %column, %i, %columns;
  setp.ge.u64 %outside, %row, %rows;
  @%outside ret;
)" ADDRESS_IN("a") "ld.global.u32 %x, [%address];\n"
   ADDRESS_IN("b") "ld.global.u32 %y, [%address];\n"
   ADDRESS_IN("out") R"(
  mad.lo.u32 %x, %x, 3, %y;
  st.global.u32 [%address], %x;
  ret;
})";
// clang-format on

struct Gates {
  std::mutex mutex;
  std::condition_variable opened;
  std::set<int> closed;
  int count = 0;
} gates;

void wait_body(const void *arguments, abi::Thread *) {
  std::unique_lock lock(gates.mutex);
  gates.opened.wait(lock,
                    [&] { return !gates.closed.contains(*static_cast<const int *>(arguments)); });
}

void wait_at_gate(int number) {
  KC_STUB(.name = "wait_at_gate", .params = {"number"}, .cpu = {cpu_entry(wait_body)},
          .block = {1, 1, 1});
  stub(number);
}

} // namespace

void mix(Slice<unsigned, 2> a, Slice<unsigned, 2> b, DisjointSlice<unsigned, 2> out) {
  KC_STUB(.name = "mix", .params = {"a", "b", "out"}, .cpu = {cpu_entry(mix_body)}, .ptx = mix_ptx,
          .sites = {{"mix", "mix.cpp", "same_extents(a, b, out)", 7, abi::Fault::require}},
          .check = mix_check, .block = {64, 1, 1});
  stub(a, b, out);
}

Gate::Gate(Stream &stream) {
  {
    const std::scoped_lock lock(gates.mutex);
    number_ = gates.count++;
    gates.closed.insert(number_);
  }
  stream.launch<wait_at_gate>(Grid{1}, number_);
}

void Gate::open() const {
  const std::scoped_lock lock(gates.mutex);
  gates.closed.erase(number_);
  gates.opened.notify_all();
}

} // namespace kc::test
