// A stand-in for libcuda.so.1 that holds its caller to the driver API's documented rules. A broken
// rule gives the documented error; what CUDA leaves undefined, such as a race, aborts the program.
//
// Work runs at once on the host, but counts as finished only once the host has waited for it.
// Vector clocks then show any two conflicting uses of an allocation that nothing ordered.
//
// STAND_IN_GPUS lists the GPUs' architectures, as in "90,86".
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace stand_in {

/// `CUresult`. Thrown inside the library.
enum Error : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  no_device = 100,
  invalid_device = 101,
  invalid_image = 200,
  invalid_context = 201,
  no_binary_for_gpu = 209,
  invalid_handle = 400,
  illegal_state = 401,
  not_found = 500,
  not_ready = 600,
  launch_failed = 719,
  capture_unsupported = 900,
  capture_invalidated = 901,
  capture_merge = 902,
  capture_unjoined = 904,
  capture_isolation = 905,
  capture_implicit = 906,
  captured_event = 907
};

inline void require(bool condition, Error error) {
  if (!condition)
    throw error;
}
[[noreturn]] void undefined_behaviour(const char *what);

/// For each stream, by its id, how many of its operations are known to be over.
struct Clock {
  void join(const Clock &other);
  bool covers(const Clock &other) const;

  std::map<std::uint64_t, std::uint64_t> ticks;
};

/// The uses of one allocation.
struct History {
  Clock writes, reads;
};

struct Context {
  int max_shared_bytes() const;

  int arch;
  std::size_t allocated = 0;
  /// It is lost once the host has waited after a trap.
  bool has_trapped = false, is_lost = false;
};
inline constexpr std::size_t memory_bytes = std::size_t{1} << 30;

struct Allocation {
  std::size_t bytes;
  /// Null for pinned memory.
  Context *context;
  History history = {};
};

struct Access {
  const void *address;
  bool writes;
};

struct Work {
  std::vector<Access> accesses;
  std::function<void()> run;
};

struct Graph {
  std::vector<Work> nodes;
  /// Each calls its destructor once the last graph and launch have let it go.
  std::vector<std::shared_ptr<void>> user_objects;
};

enum class Mode : int { global, thread, relaxed };

struct Stream;
struct Capture {
  std::uint64_t id;
  Mode mode;
  std::thread::id thread;
  Stream *origin;
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  std::map<const Allocation *, History> histories = {};
  bool is_invalid = false, has_ended = false;
};

struct Stream {
  std::uint64_t id;
  Context *context;
  /// It synchronises with the default stream.
  bool is_blocking, is_default = false, is_destroyed = false, is_handle_reused = false;
  Clock clock = {};
  std::shared_ptr<Capture> capture = nullptr;
  /// The order within the graph.
  Clock captured_clock = {};
};

struct Event {
  Context *context;
  Clock clock = {};
  /// In which it was last recorded.
  std::shared_ptr<Capture> capture = nullptr;
  std::chrono::steady_clock::time_point time = {};
  bool was_polled = false;
};

struct ThreadState {
  Context *context = nullptr;
  Mode mode = Mode::global;
  std::map<Context *, Stream *> streams;
  bool is_in_callback = false;
};
ThreadState &this_thread();

/// Everything that the driver knows.
struct Model {
  Context &current() const;
  Stream &new_stream(Context &context, bool is_blocking);
  /// Also takes the special handles.
  Stream &resolve(Stream *handle);
  /// `resolve`, for a call that adds to the stream or waits for it.
  Stream &use(Stream *handle);
  /// The active captures that a use of the default stream would depend on.
  std::vector<Capture *> implied_captures(const Stream &stream);
  /// For the "potentially unsafe" calls of cuThreadExchangeStreamCaptureMode.
  void refuse_if_unsafe();
  void refuse_if_captured(const Stream &stream);

  Allocation *find_allocation(const void *address);
  Allocation &allocation_at(const void *address);
  /// Runs the work, or adds it to the stream's capture.
  void enqueue(Stream &stream, Work work);
  /// Starts an operation, and returns the stream's clock after it.
  const Clock &advance(Stream &stream);
  /// The host waits.
  void wait(Context &context, const Clock &clock);

  std::mutex mutex;
  /// The process that called cuInit.
  int process = 0;
  std::vector<Context> contexts;
  std::vector<std::unique_ptr<Stream>> streams;
  std::map<Context *, Stream *> default_streams;
  std::map<const char *, Allocation> allocations;
  std::vector<std::pair<Clock, std::vector<std::shared_ptr<void>>>> launches_in_flight;
  Clock host;
  std::uint64_t last_id = 0;
};
Model &model();

/// The frame of each function of the API but the first few.
int call(const std::function<void(Model &)> &body);

struct Module {
  Context *context;
  std::string text;
  void **fault_record = nullptr;
};

/// What the kernel of that name does, for the few that the tests launch. Others do nothing.
Work kernel_work(const Module &module, const std::string &name, std::size_t threads,
                 void **parameters);

} // namespace stand_in
