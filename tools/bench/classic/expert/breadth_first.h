// One level of a breadth-first search. The thread that sets a vertex's bit gives it its depth, and
// a place in the next frontier.
#include "../run.h"

KERNEL(256)
void breadth_first(kc::Slice<int> starts, kc::Slice<int> neighbours, kc::Slice<int> frontier,
                   kc::Slice<int> frontier_size, kc::AtomicSlice<unsigned> seen,
                   kc::DisjointSlice<int> depths, kc::DisjointSlice<int> next,
                   kc::AtomicSlice<int> next_size, int depth) {
  kc::require(frontier_size.size() == 1 && next_size.size() == 1);
  auto visit = [&](unsigned vertex) {
    const unsigned bit = 1U << vertex % 32;
    if ((seen[vertex / 32].load() & bit) == 0 && (seen[vertex / 32].fetch_or(bit) & bit) == 0) {
      depths[vertex] = depth;
      next[next_size[0].fetch_add(1)] = int(vertex);
    }
  };
  for (Index i = kc::index_1d() / 8; i < frontier_size[0]; i += kc::grid_dim().x * 32) {
    const int vertex = frontier[i];
    for (Index k = Index{starts[vertex]} + kc::thread_idx().x % 8, end = starts[Index{vertex} + 1];
         k < end; k += 8)
      visit(neighbours[k]);
  }
}

DRIVER(breadth_first) {
  const Index size = run.size(500, 1 << 22);
  std::vector<int> starts{0}, neighbours;
  for (Index vertex = 0; vertex < size; ++vertex) {
    for (int count = 1 + int(31 * run.uniform()); count > 0; --count)
      neighbours.push_back(int(double(size) * run.uniform()));
    starts.push_back(int(neighbours.size()));
  }
  // The search starts from the neighbours of vertex 0.
  std::vector<int> expected(size), queue{0};
  for (std::size_t i = 0; i < queue.size(); ++i) {
    for (int k = starts[queue[i]]; k < starts[queue[i] + 1]; ++k) {
      if (expected[neighbours[k]] == 0) {
        expected[neighbours[k]] = i == 0 ? 1 : expected[queue[i]] + 1;
        queue.push_back(neighbours[k]);
      }
    }
  }
  const auto device_starts = run.upload(starts, size + 1),
             device_neighbours = run.upload(neighbours, Index{starts.back()});
  const auto seen = run.zeros<unsigned>(kc::ceil_div(size, 32));
  const auto depths = run.zeros<int>(size);
  const Array<int, 1> frontiers[] = {run.zeros<int>(size), run.zeros<int>(size)};
  auto frontier = run.zeros<int>(Index{1}), frontier_size = run.upload(std::vector{1}, Index{1});
  run.clear(seen);
  for (int depth = 1; depth <= expected[queue.back()]; ++depth) {
    const auto next_size = run.zeros<int>(Index{1});
    run.clear(next_size);
    run.launch<breadth_first>({{run.size(2, 1024)}, {256}}, device_starts, device_neighbours,
                              frontier, frontier_size, seen, depths, frontiers[depth % 2],
                              next_size, depth);
    frontier = frontiers[depth % 2];
    frontier_size = next_size;
  }
  run.expect(depths, 0, [&](Index vertex) { return expected[vertex]; });
}
