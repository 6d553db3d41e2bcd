#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/cpu/elements.h"
#include "kernels/cpu/routines.h"

namespace arrayd::kernels::cpu {
namespace {

constexpr int64_t kTaskPoints = 4 << 10;

using Comparison = bool (*)(const std::byte* a, int64_t i, const std::byte* b, int64_t j);

Comparison FindComparison(model::DType dtype) {
  return VisitDType(dtype, []<class T, model::DType>() -> Comparison {
    return [](const std::byte* a, int64_t i, const std::byte* b, int64_t j) {
      using Wide = std::conditional_t<std::is_same_v<T, scalar::Float16>, float, T>;
      return scalar::SortsBefore::Apply(scalar::Cast<Wide>(Read<T>(a, i)),
                                        scalar::Cast<Wide>(Read<T>(b, j)));
    };
  });
}

}  // namespace

bool IsBrief(const Sort& sort) { return sort.rows * sort.length <= kTaskPoints; }
bool IsBrief(const Search& search) { return search.count <= kTaskPoints; }
bool IsBrief(const Bincount& bincount) {
  return std::max(bincount.count, bincount.bins) <= kTaskPoints;
}

void RunRoutine(const Sort& sort, const Crew& crew) {
  const Comparison before = FindComparison(sort.dtype);
  const int64_t size = model::SizeOf(sort.dtype);
  crew.Run(sort.rows, [&](int64_t row) {
    const int64_t first = row * sort.length;
    std::vector<int64_t> order(sort.length);
    std::iota(order.begin(), order.end(), first);
    std::stable_sort(order.begin(), order.end(), [&](int64_t i, int64_t j) {
      return before(sort.source, sort.descending ? j : i, sort.source, sort.descending ? i : j);
    });
    for (int64_t i = 0; i < sort.length; ++i) {
      if (sort.positions) {
        Write<int64_t>(sort.target, first + i, order[i] - first);
      } else {
        std::memcpy(sort.target + (first + i) * size, sort.source + order[i] * size, size);
      }
    }
  });
}

void RunRoutine(const Search& search, const Crew& crew) {
  const Comparison before = FindComparison(search.dtype);
  crew.RunRanges(search.count, kTaskPoints, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      int64_t low = 0;
      for (int64_t high = search.length; low < high;) {
        const int64_t middle = std::midpoint(low, high);
        if (search.right ? !before(search.keys, i, search.sorted, middle)
                         : before(search.sorted, middle, search.keys, i)) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      Write(search.target, i, low);
    }
  });
}

void RunRoutine(const Bincount& bincount, const Crew& crew) {
  crew.Run(1, [&](int64_t) {
    std::byte* const bins = bincount.target;
    std::memset(bins, 0, bincount.bins * sizeof(int64_t));
    for (int64_t i = 0; i < bincount.count; ++i) {
      const auto bin = Read<int64_t>(bincount.indices, i);
      if (bin < 0 || bin >= bincount.bins) continue;
      if (bincount.weights == nullptr) {
        Write(bins, bin, Read<int64_t>(bins, bin) + 1);
      } else {
        Write(bins, bin, Read<double>(bins, bin) + Read<double>(bincount.weights, i));
      }
    }
  });
}

}  // namespace arrayd::kernels::cpu
