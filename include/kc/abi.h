// What compiled kernels and the runtime agree on. The compiler lays these structs out field by
// field, and the runtime refuses those of another release.
#pragma once

#include <cstdint>

namespace kc::abi {

inline constexpr int max_rank = 6, max_tile_rank = 4;
/// The proofs assume this of a slice's extents, and the launch checks it.
inline constexpr std::int64_t max_extent = (std::int64_t{1} << 62) - 1;
inline constexpr int warp_size = 32;
inline constexpr int max_block_threads = 1024, max_cluster_blocks = 8;
/// The width of the widest memory access, and the alignment that `Entry::aligned` asks for.
inline constexpr int vector_bytes = 16;
/// A kernel whose parameters pass the first needs CUDA 12.1.
inline constexpr int portable_param_bytes = 4096, max_param_bytes = 32'000;
/// The most that any supported GPU gives a block (Hopper), and the CPU device's limit.
inline constexpr int max_shared_bytes = 227 * 1024;
inline constexpr int max_local_bytes = 512 * 1024;

template <class T> struct Array {
  const T *data;
  std::uint64_t size;

  const T *begin() const { return data; }
  const T *end() const { return data + size; }
  const T &operator[](std::uint64_t index) const { return data[index]; }
};

/// The bytes of every kind of slice in a kernel's arguments.
template <int Rank> struct SliceData {
  void *data;
  std::int64_t extents[Rank];
  /// In elements, and never negative.
  std::int64_t strides[Rank];
  /// On the host, the runtime's name for the storage; 0 for none. To a kernel's code, the
  /// compiler's number for the slice. In a GPU's launch, see `Entry::wait_points`.
  std::uint64_t handle;
};

/// What a kernel may do with a slice. Everything but `read` is an output.
enum class Access : std::uint32_t { read, disjoint, scatter, atomic, tile };

/// What the runtime makes true of a slice's elements when a kernel starts.
enum class Guarantee : std::uint32_t { none, rising, distinct, zeroed };

enum class Scalar : std::uint32_t {
  other,
  boolean,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f8e4m3,
  f8e5m2,
  f16,
  bf16,
  f32,
  f64
};

/// One C++ parameter, which is also one parameter of the PTX entry. The argument buffer holds them
/// in order, each at its type's alignment.
struct Param {
  const char *name;
  std::uint32_t offset;
  std::uint32_t size;
  Scalar type;
};

/// A `SliceData` in the argument buffer: a parameter, or a member of one at any depth.
struct SliceParam {
  /// As the user would write it: "a", or "args.inputs[1]".
  const char *name;
  std::uint32_t offset;
  std::uint32_t rank;
  std::uint32_t element_size;
  Scalar element_type;
  Access access;
  /// For `Access::tile`, the extents of one piece; `whole_axis` leaves an axis undivided.
  std::int32_t tile[max_tile_rank];
  Guarantee guarantee = Guarantee::none;
  /// Bit i: this input may be the very same view as the output `Kernel::slices[i]`.
  std::uint64_t may_alias = 0;
  /// Nonzero if the pieces along axis 0 start anew at each offset. The next slice has those, as
  /// rows of one or two 32-bit words.
  std::uint32_t ragged = 0;
  /// Nonzero if it is in a `std::optional`, whose flag is the byte after it. An absent one reaches
  /// the kernel as all zeros, and so has no elements.
  std::uint32_t optional = 0;
};
inline constexpr std::int32_t whole_axis = -1;

enum class Fault : std::uint32_t {
  /// An index lies outside an extent; both are reported.
  index,
  /// A pointer left its object; the byte offset and the object's size are reported.
  pointer,
  /// A null pointer was followed.
  null,
  /// Integer arithmetic overflowed or divided by zero.
  overflow,
  /// A `throw`, a failed `assert`, or code marked unreachable.
  trap,
  /// A `kc::require` is false.
  require,
  /// Only some threads reached a barrier or a warp collective.
  divergence,
  /// Something that the prover claimed is false, which is a fault of the compiler.
  claim
};

/// A place in the source where a launch or a kernel can fail.
struct Site {
  const char *kernel;
  const char *file;
  /// For `index` and `pointer`, what was accessed ("'in'", "axis 1 of 'a'"); for `require`, the
  /// condition's source text; otherwise a clause ("assertion 'n > 0' failed").
  const char *what;
  std::uint32_t line;
  Fault fault;
};

struct FaultRecord {
  /// One more than an index into `Module::sites`; 0 while nothing has failed.
  std::uint64_t site;
  std::int64_t index;
  std::int64_t extent;
};

/// A global of every GPU image that has checks. It is null until the loader stores in it the device
/// address of a zeroed `FaultRecord` in mapped host memory, which the first failing thread fills
/// before it traps.
inline constexpr const char *fault_record_symbol = "kc_fault_record";

struct Shape {
  std::int64_t grid[3];
  std::int32_t block[3];
  /// For the kernel's `kc::DynamicShared`.
  std::uint32_t shared_bytes = 0;
};

/// One thread of the CPU device. The runtime may keep more behind it.
struct Thread {
  Shape shape;
  std::int64_t block_idx[3];
  std::int32_t thread_idx[3];
  /// The block's shared memory, aligned to 1,024 bytes.
  void *shared;
};

/// How the TMA unit sees a slice. The launch passes a GPU one `CUtensorMap` for each, after the
/// kernel's own parameters. A box's rows are swizzled if they have 32, 64 or 128 bytes.
struct TensorMap {
  /// An index into `Kernel::slices`.
  std::uint32_t slice;
  std::int32_t box[max_tile_rank];
  /// The type of the numbers, if boxes are added to the slice and do not overwrite it.
  Scalar summed = Scalar::other;
  /// Nonzero if, along the last axis but one, a box is only as long as the slice's last one is
  /// inside it.
  std::uint32_t cut = 0;

  /// A box's extent along `axis`, for a slice of that `rank` and of this `extent` there.
  std::int32_t box_along(int axis, int rank, std::int64_t extent) const {
    return cut != 0 && axis + 2 == rank ? static_cast<std::int32_t>((extent - 1) % box[axis] + 1)
                                        : box[axis];
  }
  bool operator==(const TensorMap &) const = default;
};
inline constexpr int tensor_map_bytes = 128, tensor_map_alignment = 64;
/// A slice with a tensor map has extents from 1 to this, so that 32 bits hold any coordinate.
inline constexpr std::int64_t max_mapped_extent = std::int64_t{1} << 30;

/// Memory of any contents, through which a launch's blocks pass each other partial sums.
struct Workspace {
  void *data;
  /// A random number, which marks the sums that are ready. The launch leaves no copy of it behind.
  std::uint64_t key;
};

/// One operation of the arithmetic that the host does for a kernel, once for each launch.
struct Step {
  enum class Kind : std::uint32_t {
    constant,
    /// The bytes at offset `number` of parameter `a`.
    argument,
    /// Along axis `number`: the grid's extent, and that of `Entry::takes_grid`.
    grid,
    work,
    cluster_blocks,
    // These take the results of the earlier steps `a` and `b`. Any operands give some result.
    add,
    subtract,
    multiply,
    divide,
    remainder,
    bit_and,
    bit_or,
    bit_xor,
    shift_left,
    shift_right,
    least,
    greatest,
    less,
    equal,
    /// `a` if step `number` gave 1, and else `b`.
    select,
    resize,
    /// The two results of `simt.reciprocal`.
    reciprocal,
    magnitude
  };

  Kind kind;
  /// Of the result, up to 64.
  std::uint32_t bits;
  /// If nonzero, `a` and `b` are signed.
  std::uint32_t is_signed;
  std::uint32_t a, b;
  std::uint64_t number;
};
inline constexpr int max_precomputed = 64;

/// The kinds of compiled form, slowest first.
enum class Form : std::uint32_t { general, unaligned, dense, tma };

/// One compiled form of a kernel.
struct Entry {
  /// The name in a GPU image; null in the CPU image.
  const char *symbol;
  /// Runs one thread; null in a GPU image.
  void (*run)(const void *arguments, Thread *thread);
  /// Bit i: this form needs the last stride of `Kernel::slices[i]` to be 1.
  std::uint64_t dense;
  /// Bit i: it needs that slice's address, and the byte stride of each axis but the last, to be a
  /// multiple of `vector_bytes`. For both masks, the stride of an axis of extent 1 is irrelevant.
  std::uint64_t aligned;
  /// The block size that the compiler chose for a tile kernel; 0 for a SIMT kernel.
  std::uint32_t threads;
  /// All the shared memory of a block, and the part of it that the launch must ask for.
  std::uint32_t shared_bytes;
  std::uint32_t dynamic_shared_bytes;
  /// A thread's local arrays; the CPU device adds room for spills and calls to size a stack.
  std::uint32_t local_bytes;
  /// Nonzero if threads wait for each other, so that the CPU device must interleave them.
  std::uint32_t cooperative;
  /// Nonzero if `Shape::shared_bytes` more follow the block's shared memory.
  std::uint32_t takes_shared = 0;
  /// Nonzero if it calls the sanitizer.
  std::uint32_t sanitized = 0;
  /// If nonzero, any number of blocks share out the pieces, and this many fit on a multiprocessor.
  std::uint32_t persistent = 0;
  /// If not negative, blocks may come in clusters of two when the pieces along this axis are even.
  std::int32_t paired_axis = -1;
  Array<TensorMap> tensor_maps = {};
  /// How many consecutive blocks every launch makes a cluster. In a tile kernel, those of one run.
  std::uint32_t cluster_blocks = 1;
  /// Nonzero if it has a barrier for the grid, whose blocks must therefore all be resident.
  std::uint32_t waits_for_grid = 0;
  Form form = Form::general;
  /// Nonzero if it is persistent without a partition. It then takes the extents of the grid that
  /// was asked for, as three 32-bit integers after the tensor maps.
  std::uint32_t takes_grid = 0;
  /// The places at which it can wait for the previous launch, and so may start while that runs.
  /// Each has a bit for the slices that are read since the last. The launch puts the number of one,
  /// counted from 1, in the `handle` of every slice; any other value stands for no wait.
  Array<std::uint64_t> wait_points = {};
  /// If nonzero, it takes a `Workspace` of this many bytes for each block, after the tensor maps.
  /// It is then persistent, and can use more blocks than there are pieces.
  std::uint32_t workspace_bytes = 0;
  /// Unless there are none, its last parameter has the results of these `steps`, as a struct of
  /// integers of 32 bits or, where they need more, 64.
  Array<std::uint32_t> precomputed = {};
  Array<Step> steps = {};
  /// What `--report` says of this form; empty for the CPU.
  const char *report = "";
};

enum class Format : std::uint32_t { cpu, ptx, cubin };

/// A source file's kernels, or a group of them, for one target.
struct Image {
  Format format;
  /// Ten times the compute capability, 90 for sm_90; 0 for the CPU.
  std::uint32_t arch;
  /// Nonzero for targets such as sm_90a, which run on that very compute capability alone.
  std::uint32_t arch_specific;
  /// PTX is followed by a NUL. Empty for the CPU.
  Array<char> code;
  /// By `Kernel::number`, its forms, fastest first. The last one needs nothing of its slices.
  /// There are none if the kernel is in another group, or this target cannot run it.
  Array<Array<Entry>> entries;
};

struct Module {
  Array<Image> images;
  Array<Site> sites;
  /// A writable word, null at first, for the runtime's own use.
  void **state;
};

enum class Track : std::uint32_t { simt, tile };

struct Kernel;

struct Place {
  const char *file;
  std::uint32_t line, column;
};

/// A kernel that has been checked, and is compiled when a device first needs it.
struct Deferred {
  /// Always `kc_compile_deferred`, which other programs then need not link.
  const Kernel *(*compile)(const Kernel *kernel, void *device, bool every_form);
  /// The `kernelc` that belongs with the plugin which checked it.
  const char *compiler;
  /// All that its images depend on. For a line it has a place's number, counted from 1, and so it
  /// stays the same when an edit moves the kernel.
  Array<char> code;
  Array<Place> places;
};

struct Kernel {
  std::uint32_t version;
  std::uint32_t number;
  const char *name;
  const Module *module;
  Array<Param> params;
  Array<SliceParam> slices;
  /// Evaluates the kernel's launch conditions. False means that one failed, and `failure` says
  /// which. Null if there are none.
  bool (*check)(const void *arguments, const Shape *shape, FaultRecord *failure);
  /// A writable word, null at first, for the runtime's own use.
  void **state;
  std::uint32_t argument_bytes;
  Track track;
  /// From `kc::block`; all 0 if the launch chooses.
  std::int32_t block[3];
  /// How many axes of the grid and of the block may exceed 1.
  std::int32_t domain;
  /// From `kc::launch_bounds`; 0 if there is none.
  std::int32_t max_threads;
  /// Nonzero if the kernel has warp collectives, so that a block must be made of whole warps.
  std::uint32_t whole_warps;
  /// If not null, `module` is empty.
  const Deferred *deferred = nullptr;
};

/// The flags that describe an access or a fence to the sanitizer.
namespace touch {
inline constexpr std::uint32_t reads = 1, writes = 2, atomic = 4, acquires = 8, releases = 16,
                               block_scope = 32, shared = 64;
/// A store that its kernel says no other meets; and half of a copy that is still under way.
inline constexpr std::uint32_t distinct = 128, pending = 256;
/// By the TMA unit or the tensor cores.
inline constexpr std::uint32_t by_unit = 512;
} // namespace touch

/// One `wgmma` of a thread of the CPU device.
struct WarpgroupStep {
  /// The hardware's matrix descriptors. That of `a` is 0 if `words` has the left operand.
  std::uint64_t a, b;
  std::uint32_t words[4];
};

struct WarpgroupProduct {
  /// With `f32` for tf32.
  Scalar a_format, b_format;
  std::uint32_t a_transposed, b_transposed;
  std::uint32_t steps;
  /// How many floats or ints of the sum a thread holds.
  std::uint32_t sums;
  std::uint32_t commits;
};

} // namespace kc::abi

// The runtime's entry points for generated code.
extern "C" {

/// On the host, a kernel's body is a stub that packs its arguments and calls this. So a launch
/// calls the kernel, which leaves deduction and conversions to C++. `arguments` is writable,
/// aligned to at least 16 bytes, and lives until the stub returns. May throw.
void kc_kernel_called(const kc::abi::Kernel *kernel, void *arguments);

/// The kernel for a `kc::detail::DeviceState`. Unless `every_form`, it may have only its fastest.
const kc::abi::Kernel *kc_compile_deferred(const kc::abi::Kernel *kernel, void *device,
                                           bool every_form);

/// Host code called something that exists only inside a kernel.
[[noreturn]] void kc_device_code_called(const char *marker);

// In the calls below, `site` is an index into `Module::sites`.

/// Waits for the whole block, and returns how many of its threads passed a nonzero `predicate`.
std::int32_t kc_cpu_barrier(kc::abi::Thread *thread, std::uint32_t site, std::int32_t predicate);

/// Waits for the whole warp, and returns the `size` bytes (at most 256) that each lane passed, in
/// lane order, aligned to 16. They stay valid until this thread's next call.
const void *kc_cpu_warp_gather(kc::abi::Thread *thread, std::uint32_t site, const void *bytes,
                               std::uint32_t size);

/// The same for each aligned run of `lanes` lanes alone, and for at most 8 bytes. What the other
/// lanes' places hold is unspecified.
const void *kc_cpu_group_gather(kc::abi::Thread *thread, std::uint32_t site, const void *bytes,
                                std::uint32_t size, std::uint32_t lanes);

/// Precedes an atomic that may be waiting for another thread. Now and then it lets the others run.
void kc_cpu_poll(kc::abi::Thread *thread);

/// Precedes an access to an output or to shared memory. Indices that it lacks are negative.
void kc_cpu_sanitize_access(kc::abi::Thread *thread, std::uint32_t site, const char *array,
                            const void *address, std::uint32_t bytes, std::uint32_t flags,
                            std::int64_t index0, std::int64_t index1, std::int64_t index2,
                            std::int64_t index3, std::int64_t index4, std::int64_t index5);
/// Follows a barrier for each run of `lanes` lanes. 0 stands for the block, and -1 for all the
/// blocks that run together.
void kc_cpu_sanitize_barrier(kc::abi::Thread *thread, std::int32_t lanes);
void kc_cpu_sanitize_fence(kc::abi::Thread *thread, std::uint32_t flags);
/// Fails at `site` if `key` has come with another value under this `claim` in this launch.
void kc_cpu_sanitize_claim(kc::abi::Thread *thread, std::uint32_t site, std::uint32_t claim,
                           std::int64_t key, std::int64_t value);
/// Lets `key` come with another value from now on.
void kc_cpu_sanitize_forget(kc::abi::Thread *thread, std::uint32_t claim, std::int64_t key);

/// One lane's part of `mma.sync.m16n8k*`. `fragments` has each lane's six words of operands, whose
/// formats are `kc::abi::Scalar`s, with `f32` for tf32. Adds to the four floats or ints at `sum`.
void kc_cpu_mma(const void *fragments, std::int32_t lane, std::uint32_t a_format,
                std::uint32_t b_format, void *sum);

/// The same for `m16n8k8` of doubles, with six of those from each lane.
void kc_cpu_double_mma(const double *fragments, std::int32_t lane, double *sum);

const kc::abi::Workspace *kc_cpu_workspace(kc::abi::Thread *thread);
/// In a warp's first lane, sets a flag of the workspace to the key; or waits for that, and clears
/// it.
void kc_cpu_raise_flag(kc::abi::Thread *thread, std::uint64_t *flag);
void kc_cpu_take_flag(kc::abi::Thread *thread, std::uint64_t *flag);

// Each of these does what the op of the `simt` dialect with its name does. Copies and products take
// effect as late as the hardware may let them: when a thread waits for them.

/// Reads `read` of the `size` bytes, and fills the rest with zeros. `source` is null for an input.
void kc_cpu_async_copy(kc::abi::Thread *thread, std::uint32_t site, const char *target, void *to,
                       const char *source, const void *from, std::uint32_t size,
                       std::uint32_t read);
void kc_cpu_async_commit(kc::abi::Thread *thread);
/// Arrives at the mbarrier, whose phase also waits for the thread's copies so far.
void kc_cpu_async_arrive(kc::abi::Thread *thread, void *barrier);
void kc_cpu_proxy_fence(kc::abi::Thread *thread);
void kc_cpu_async_wait(kc::abi::Thread *thread, std::uint32_t pending);
void kc_cpu_bulk_copy(kc::abi::Thread *thread, std::uint32_t site, const char *target, void *to,
                      const void *from, std::uint32_t size, void *barrier);
void kc_cpu_mbarrier_init(kc::abi::Thread *thread, void *barrier, std::int32_t count);
/// A negative `rank` means this block.
void kc_cpu_mbarrier_arrive(kc::abi::Thread *thread, void *barrier, std::int32_t rank,
                            std::int32_t bytes);
void kc_cpu_mbarrier_wait(kc::abi::Thread *thread, std::uint32_t site, void *barrier,
                          std::int32_t parity);
/// `map` is an index into `Entry::tensor_maps`, and `start` has a coordinate for each axis.
void kc_cpu_tensor_load(kc::abi::Thread *thread, std::uint32_t site, std::uint32_t map,
                        const std::int32_t *start, void *box, void *barrier,
                        std::uint32_t multicast);
void kc_cpu_tensor_store(kc::abi::Thread *thread, std::uint32_t site, std::uint32_t map,
                         const std::int32_t *start, void *box, std::uint32_t commit);
void kc_cpu_tensor_wait(kc::abi::Thread *thread, std::uint32_t pending);
/// Leaves a token in `sums`, which stands for them until the wait.
void kc_cpu_warpgroup_mma(kc::abi::Thread *thread, std::uint32_t site,
                          const kc::abi::WarpgroupProduct *product,
                          const kc::abi::WarpgroupStep *steps, std::uint32_t *sums);
void kc_cpu_warpgroup_wait(kc::abi::Thread *thread, std::uint32_t site, std::uint32_t pending,
                           std::uint32_t *sums, std::uint32_t count);
void kc_cpu_named_barrier(kc::abi::Thread *thread, std::uint32_t site, std::int32_t id,
                          std::int32_t threads, std::uint32_t arrive);
/// Also for a barrier of the grid, which is then one cluster.
void kc_cpu_cluster_barrier(kc::abi::Thread *thread, std::uint32_t site);
/// Where block `rank` of the cluster has what this block has at `address` in its shared memory.
void *kc_cpu_in_block(kc::abi::Thread *thread, void *address, std::int32_t rank);
std::int32_t kc_cpu_cluster_size(kc::abi::Thread *thread);
const std::uint64_t *kc_cpu_precomputed(kc::abi::Thread *thread);
std::int32_t kc_cpu_work_dim(kc::abi::Thread *thread, std::int32_t axis);

/// Ends the launch with a fault.
[[noreturn]] void kc_cpu_fail(kc::abi::Thread *thread, std::uint32_t site, std::int64_t index,
                              std::int64_t extent);
}
