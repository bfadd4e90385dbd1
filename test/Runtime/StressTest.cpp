// Random launches, copies, views, moves and frees from several threads on several streams, against
// a sequential model. KC_STRESS_OPERATIONS and KC_STRESS_SEED change its length and its seed.

#include "Kernels.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <random>
#include <thread>

namespace kc::test {
namespace {

constexpr int stream_count = 8, thread_count = 4, family_count = 12, views_per_family = 3;
constexpr Index max_side = 48;

using Values = std::vector<unsigned>;

/// A view, and its twin in host memory.
struct Pair {
  Index rows() const { return tensor.extent(0); }
  Index columns() const { return tensor.extent(1); }

  Pair slice(int axis, Index begin, Index end) {
    return {tensor.slice(axis, begin, end), model, offset + begin * strides[axis], strides};
  }
  Pair step(int axis) {
    auto doubled = strides;
    doubled[axis] *= 2;
    return {tensor.step(axis, 2), model, offset, doubled};
  }
  Pair transposed() { return {tensor.permute(1, 0), model, offset, {strides[1], strides[0]}}; }

  /// In row-major order.
  std::vector<unsigned *> elements() const {
    std::vector<unsigned *> all;
    for (Index row = 0; row < rows(); ++row)
      for (Index column = 0; column < columns(); ++column)
        all.push_back(&model->at(offset + row * strides[0] + column * strides[1]));
    return all;
  }
  Values values() const {
    Values all;
    for (const unsigned *element : elements())
      all.push_back(*element);
    return all;
  }
  void assign(const Values &values) const {
    for (std::size_t i = 0; unsigned *element : elements())
      *element = values[i++];
  }
  bool overlaps(const Pair &other) const {
    if (model != other.model)
      return false;
    std::vector<bool> mine(model->size());
    for (const unsigned *element : elements())
      mine[element - model->data()] = true;
    return std::ranges::any_of(
        other.elements(), [&](const unsigned *element) { return mine[element - model->data()]; });
  }

  Tensor<unsigned, 2> tensor;
  std::shared_ptr<Values> model;
  Index offset = 0;
  std::array<Index, 2> strides = {};
};

/// Views that may share storage. Its lock gives the operations on them a program order.
struct Family {
  std::mutex mutex;
  std::array<Pair, views_per_family> views;
};

struct World {
  Device device = Device::open();
  std::vector<Stream> streams;
  std::array<Family, family_count> families;
  std::atomic<Index> launched = 0, refused = 0, compared = 0;
};

class Worker {
public:
  Worker(World &world, std::uint64_t seed) : world_(world), engine_(seed) {}

  Pair create() {
    const Index rows = 1 + below(max_side), columns = 1 + below(max_side);
    auto model = std::make_shared<Values>(random_values(rows * columns));
    return {stream().upload(*model, rows, columns), model, 0, {columns, 1}};
  }

  void compare(const Pair &pair) {
    ASSERT_TRUE(stream().download(pair.tensor) == pair.values());
    ++world_.compared;
  }

  void operate() {
    const Index first = below(family_count), second = (first + 1 + below(family_count - 1));
    Family &one = world_.families[first], &other = world_.families[second % family_count];
    const std::scoped_lock lock(one.mutex, other.mutex);
    Pair &mine = any_of(one), &sibling = any_of(one), &foreign = any_of(other);

    switch (const Index choice = below(40)) {
    case 0:
    case 1:
    case 2:
      mine = create();
      break;
    case 3:
    case 4:
      mine = random_view(sibling);
      break;
    case 5:
      mine = {stream().clone(foreign.tensor),
              std::make_shared<Values>(foreign.values()),
              0,
              {foreign.columns(), 1}};
      break;
    case 6:
      std::swap(mine, sibling);
      break;
    case 7:
    case 8:
      compare(mine);
      break;
    case 9:
    case 10:
    case 11:
      write(random_view(mine), choice - 9);
      break;
    case 12:
      pass_through_pinned(mine);
      break;
    case 13:
      stream().wait(stream().record());
      break;
    default:
      launch(foreign, below(2) == 0 ? sibling : any_of(other), mine);
    }
  }

private:
  Index below(Index bound) { return static_cast<Index>(engine_() % bound); }
  Stream &stream() { return world_.streams[below(stream_count)]; }
  Pair &any_of(Family &family) { return family.views[below(views_per_family)]; }
  Values random_values(Index count) {
    Values values(count);
    std::ranges::generate(values, [&] { return static_cast<unsigned>(engine_()); });
    return values;
  }

  Pair window(Pair &pair, Index rows, Index columns) {
    const Index top = below(pair.rows() - rows + 1), left = below(pair.columns() - columns + 1);
    return pair.slice(0, top, top + rows).slice(1, left, left + columns);
  }
  Pair random_view(Pair &pair) {
    if (below(3) == 0)
      return pair.transposed();
    if (below(3) == 0)
      return pair.step(static_cast<int>(below(2)));
    return window(pair, pair.rows() - below(pair.rows()) / 2,
                  pair.columns() - below(pair.columns()) / 2);
  }

  void write(Pair pair, Index way) {
    Values values = random_values(pair.tensor.size());
    if (way == 0) {
      std::ranges::fill(values, values[0]);
      stream().fill(pair.tensor, values[0]);
    } else if (way == 1) {
      stream().copy(values, pair.tensor);
    } else {
      stream().copy(stream().upload(values, pair.rows(), pair.columns()), pair.tensor);
    }
    pair.assign(values);
  }

  /// Out in one order and back in the other; the buffer dies under the second copy.
  void pass_through_pinned(Pair &pair) {
    Pinned<unsigned> buffer(world_.device, pair.tensor.size());
    stream().copy(pair.tensor, buffer);
    stream().copy(buffer, pair.tensor.permute(1, 0));
    pair.transposed().assign(pair.values());
  }

  void launch(Pair &whole_a, Pair &whole_b, Pair &whole_out) {
    const Index rows = std::min({whole_a.rows(), whole_b.rows(), whole_out.rows()});
    const Index columns = std::min({whole_a.columns(), whole_b.columns(), whole_out.columns()});
    Pair a = window(whole_a, rows, columns), b = window(whole_b, rows, columns);
    Pair out = window(whole_out, rows, columns);
    const auto enqueue = [&](Stream &on) {
      on.launch<mix>(cover(rows * columns), a.tensor, b.tensor, out.tensor);
    };
    if (out.overlaps(b)) {
      EXPECT_ERROR(alias, "overlaps 'b'", enqueue(stream()));
      ++world_.refused;
      return;
    }

    if (below(16) == 0)
      own_stream_.capture([&] { enqueue(own_stream_); }).replay(stream());
    else
      enqueue(stream());
    Values result = a.values();
    std::ranges::transform(result, b.values(), result.begin(),
                           [](unsigned x, unsigned y) { return 3 * x + y; });
    out.assign(result);
    ++world_.launched;
  }

  World &world_;
  std::mt19937_64 engine_;
  /// For captures, which take in whatever any thread enqueues on their stream.
  Stream own_stream_ = world_.device.new_stream();
};

Index setting(const char *name, Index fallback) {
  const char *value = std::getenv(name);
  return value ? std::atoll(value) : fallback;
}

TEST(Stress, MatchesASequentialModel) {
  const Index operations = setting("KC_STRESS_OPERATIONS", 4000);
  const auto seed = static_cast<std::uint64_t>(setting("KC_STRESS_SEED", 1));
  auto world = std::make_unique<World>();
  const Device device = world->device;
  device.trim_memory();
  const std::size_t before = device.memory().in_use;
  for (int i = 0; i < stream_count; ++i)
    world->streams.push_back(device.new_stream());
  Worker lead(*world, seed);
  for (Family &family : world->families)
    std::ranges::generate(family.views, [&] { return lead.create(); });

  std::vector<std::jthread> threads;
  for (int number = 1; number <= thread_count; ++number)
    threads.emplace_back([&, number] {
      Worker worker(*world, seed * 100 + number);
      for (Index done = 0; done < operations / thread_count && !HasFailure(); ++done)
        worker.operate();
    });
  threads.clear();

  for (const Family &family : world->families)
    for (const Pair &pair : family.views)
      lead.compare(pair);
  EXPECT_GT(world->launched, operations / 3);
  EXPECT_GT(world->refused, operations / 100);
  EXPECT_GT(world->compared, operations / 100);
  world.reset();

  // However long the test, the pool holds at most a few dozen blocks of each size.
  EXPECT_EQ(device.memory().in_use, before);
  EXPECT_LT(device.memory().cached, 4U << 20);
  RecordProperty("cached_bytes", std::to_string(device.memory().cached));
}

} // namespace
} // namespace kc::test
