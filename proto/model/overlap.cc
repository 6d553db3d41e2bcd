#include "proto/model/overlap.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>

#include "absl/container/inlined_vector.h"

namespace arrayd::model {
namespace {

// What an axis can add to an address: any multiple of `stride` from 0 to `reach`.
struct Term {
  int64_t stride;
  int64_t reach;
};
using Terms = absl::InlinedVector<Term, 8>;

// Terms visited before a search gives up: under a millisecond.
constexpr int kSearchBudget = 1 << 14;

// Beyond any real buffer, and small enough that no sum in a search overflows.
constexpr int64_t kMaxSearchedBytes = int64_t{1} << 60;

struct ByteRange {
  int64_t first;
  int64_t last;
};

// Requires a layout that is not empty.
ByteRange AppendTerms(const Layout& layout, Terms& terms) {
  ByteRange range{layout.offset, layout.offset + SizeOf(layout.dtype) - 1};
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const int64_t reach = layout.strides[axis] * (layout.shape[axis] - 1);
    (reach < 0 ? range.first : range.last) += reach;
    if (layout.shape[axis] > 1) terms.push_back({std::abs(layout.strides[axis]), std::abs(reach)});
  }
  return range;
}

// Widest stride first, with equal strides joined and zero strides dropped.
Terms Simplified(Terms terms) {
  std::ranges::sort(terms, std::greater(), &Term::stride);
  Terms joined;
  for (const Term& term : terms) {
    if (!joined.empty() && joined.back().stride == term.stride) {
      joined.back().reach += term.reach;
    } else if (term.stride != 0) {
      joined.push_back(term);
    }
  }
  return joined;
}

// The multiples of `step` from `low` to `high`, where 0 <= low <= high.
struct Multiples {
  Multiples(int64_t step, int64_t low, int64_t high)
      : step(step), first((low + step - 1) / step), count(high / step - first + 1) {}
  int64_t operator[](int64_t i) const { return (first + i) * step; }

  int64_t step;
  int64_t first;
  int64_t count;
};

// Whether the terms can sum to something from `low` to `high`; true once the budget is spent.
//
// The leading terms sum to a multiple of their strides' common divisor, which must be close enough
// for the others to make up the rest. Splitting where the fewest multiples qualify separates the
// axes of the array that both views were cut from, so the search does not grow with their extents.
bool CanSumTo(std::span<const Term> terms, int64_t low, int64_t high, int& budget) {
  int64_t reach = 0;
  for (const Term& term : terms) reach += term.reach;
  low = std::max<int64_t>(low, 0);
  high = std::min(high, reach);
  if (low > high) return false;
  if (low == 0 || high == reach) return true;
  budget -= static_cast<int>(terms.size());
  if (budget < 0) return true;

  size_t split = 0;
  Multiples sums(1, 0, 0);
  int64_t divisor = 0;
  int64_t leading_reach = 0;
  for (size_t count = 1; count <= terms.size(); ++count) {
    divisor = std::gcd(divisor, terms[count - 1].stride);
    leading_reach += terms[count - 1].reach;
    const Multiples candidates(divisor, std::max<int64_t>(low - (reach - leading_reach), 0),
                               std::min(high, leading_reach));
    if (candidates.count == 0) return false;
    if (count < terms.size() && (split == 0 || candidates.count < sums.count)) {
      split = count;
      sums = candidates;
    }
  }
  if (split == 0) return true;

  for (int64_t i = 0; i < sums.count; ++i) {
    if (--budget < 0) return true;
    if (CanSumTo(terms.subspan(split), low - sums[i], high - sums[i], budget) &&
        CanSumTo(terms.first(split), sums[i], sums[i], budget)) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool MayOverlap(const Layout& a, const Layout& b) {
  if (a.size() == 0 || b.size() == 0) return false;
  if (a.offset == b.offset) return true;
  Terms terms;
  const ByteRange in_a = AppendTerms(a, terms);
  const ByteRange in_b = AppendTerms(b, terms);
  if (in_a.last < in_b.first || in_b.last < in_a.first) return false;
  if (std::max(in_a.last, in_b.last) > kMaxSearchedBytes) return true;

  // Counting up from a's first byte and down from b's last, a shared byte is where the two meet.
  const int64_t distance = in_b.last - in_a.first;
  const int within_elements = SizeOf(a.dtype) + SizeOf(b.dtype) - 2;
  int budget = kSearchBudget;
  return CanSumTo(Simplified(std::move(terms)), distance - within_elements, distance, budget);
}

bool MayOverlapItself(const Layout& layout) {
  if (layout.rank() == 1) {
    return layout.shape[0] > 1 && Magnitude(layout.strides[0]) < Magnitude(SizeOf(layout.dtype));
  }
  if (IsCContiguous(layout)) return false;
  Terms terms;
  AppendTerms(layout, terms);
  std::ranges::sort(terms, std::less(), &Term::stride);
  int64_t inner_bytes = SizeOf(layout.dtype);
  for (const Term& term : terms) {
    if (term.stride < inner_bytes) return true;
    inner_bytes += term.reach;
  }
  return false;
}

}  // namespace arrayd::model
