// Both questions come down to one: can a sum of strides, each taken a bounded number of times,
// equal a given distance?

#include "Overlap.h"

#include <algorithm>
#include <numeric>

namespace kc::detail {
namespace {

class BoundedSum {
public:
  /// Allows `stride` to be taken 0 to `most` times.
  void add(Index stride, Index most) {
    if (stride > 0 && most > 0)
      terms_[count_++] = {stride, most};
  }
  /// Allows the offset of any of the view's bytes, and returns the largest.
  Index add_bytes_of(const Layout &layout) {
    Index last = layout.element_size - 1;
    add(1, last);
    for (int axis = 0; axis < layout.rank; ++axis) {
      if (layout.extents[axis] == 1)
        continue;
      const Index stride = layout.strides[axis] * layout.element_size;
      add(stride, layout.extents[axis] - 1);
      last += stride * (layout.extents[axis] - 1);
    }
    return last;
  }

  Overlap can_equal(Index target) {
    merge_terms();
    for (int i = 0; i < count_; ++i)
      reach_[i + 1] = reach_[i] + terms_[i].stride * terms_[i].most;
    if (search(count_, target))
      return Overlap::some;
    return steps_left_ < 0 ? Overlap::undecided : Overlap::none;
  }

private:
  struct Term {
    Index stride, most;
  };
  static constexpr int max_terms = 2 * (abi::max_rank + 1);

  /// Sorts by stride, and folds a term into a smaller one that fills its gaps: 0 to 3 ones and 0 to
  /// 2 fours are 0 to 11 ones. So a contiguous view is a single term.
  void merge_terms() {
    std::sort(terms_, terms_ + count_, [](Term a, Term b) { return a.stride < b.stride; });
    int kept = 0;
    for (int i = 0; i < count_; ++i) {
      const Term term = terms_[i];
      Term *host = std::find_if(terms_, terms_ + kept, [&](Term smaller) {
        return term.stride % smaller.stride == 0 &&
               term.stride / smaller.stride <= smaller.most + 1;
      });
      if (host == terms_ + kept)
        terms_[kept++] = term;
      else
        host->most += term.stride / host->stride * term.most;
    }
    count_ = kept;
  }

  /// Whether the `count` smallest terms can equal `target`.
  bool search(int count, Index target) {
    if (target < 0 || target > reach_[count])
      return false;
    // What the larger terms' common divisor leaves over is for the smaller ones to make up.
    for (Index split = count - 1, divisor = 0; split >= 0; --split) {
      divisor = std::gcd(divisor, terms_[split].stride);
      if (target % divisor > reach_[split])
        return false;
    }
    if (count <= 1)
      return true;
    // The others must be able to make up the rest, which bounds how often the largest is taken.
    const Term largest = terms_[count - 1];
    const Index excess = std::max<Index>(target - reach_[count - 1], 0);
    const Index last = std::min(largest.most, target / largest.stride);
    for (Index times = (excess + largest.stride - 1) / largest.stride;
         times <= last && --steps_left_ >= 0; ++times)
      if (search(count - 1, target - times * largest.stride))
        return true;
    return false;
  }

  Term terms_[max_terms];
  int count_ = 0;
  /// The largest sum of the i smallest terms.
  Index reach_[max_terms + 1] = {};
  Index steps_left_ = Index{1} << 20;
};

/// True if each axis steps over all the smaller ones, as in any view of a dense tensor.
bool axes_nest(const Layout &layout) {
  for (int axis = 0; axis < layout.rank; ++axis) {
    Index inner = 0;
    for (int other = 0; other < layout.rank; ++other)
      if (other != axis && layout.strides[other] <= layout.strides[axis])
        inner += layout.strides[other] * (layout.extents[other] - 1);
    if (layout.extents[axis] > 1 && layout.strides[axis] <= inner)
      return false;
  }
  return true;
}

} // namespace

Overlap overlap(const Layout &first, const Layout &second) {
  if (first.size() == 0 || second.size() == 0)
    return Overlap::none;
  // Counting the second view's bytes back from its last makes every stride positive.
  BoundedSum sum;
  sum.add_bytes_of(first);
  const Index last = sum.add_bytes_of(second);
  return sum.can_equal(reinterpret_cast<Index>(second.data) + last -
                       reinterpret_cast<Index>(first.data));
}

Overlap self_overlap(const Layout &layout) {
  if (layout.size() == 0 || axes_nest(layout))
    return Overlap::none;
  // Two positions first differ on some axis, by 1 or more; on later axes, by anything.
  for (int first = 0; first < layout.rank; ++first) {
    if (layout.extents[first] == 1)
      continue;
    BoundedSum sum;
    sum.add(layout.strides[first], layout.extents[first] - 2);
    Index target = -layout.strides[first];
    for (int axis = first + 1; axis < layout.rank; ++axis) {
      sum.add(layout.strides[axis], 2 * (layout.extents[axis] - 1));
      target += layout.strides[axis] * (layout.extents[axis] - 1);
    }
    if (const Overlap found = sum.can_equal(target); found != Overlap::none)
      return found;
  }
  return Overlap::none;
}

bool is_same_view(const Layout &a, const Layout &b) {
  for (int axis = 0; axis < a.rank; ++axis)
    if (a.extents[axis] != b.extents[axis] ||
        (a.extents[axis] > 1 && a.strides[axis] != b.strides[axis]))
      return false;
  return a.data == b.data;
}

} // namespace kc::detail
