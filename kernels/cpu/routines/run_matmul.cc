#include <algorithm>
#include <utility>

#include "kernels/cpu/routines/float_product.h"
#include "kernels/cpu/routines/routines.h"
#include "kernels/cpu/runtime/allowance.h"
#include "kernels/cpu/runtime/scratch.h"
#include "kernels/cpu/runtime/tiling.h"

// The result is cut into tiles, and where those are few the depth is cut into slices too. A unit is
// one slice of one tile. The cuts depend on the operands alone, so the threads affect no result.
namespace arrayd::kernels::cpu {
namespace {

using model::DType;

// Costs count float32 multiply-adds in BLAS.
constexpr double kTaskCost = 1 << 22;     // Enough to be worth another thread.
constexpr double kMaxTaskCost = 1 << 28;  // Then other streams get a turn.
constexpr double kBriefCost = 3 * kTaskCost;
constexpr double kElementCost = 16;  // Of bringing one in from memory.
constexpr double kUnitCost = 2048;

constexpr int64_t kEnoughUnits = 16;
constexpr int64_t kMaxSide = 512;
constexpr int64_t kMaxThinSide = 4096;
constexpr int64_t kMaxColumnLength = 16 << 10;
constexpr int64_t kThin = 16;  // Fewer rows or columns than this do not fill vectors.
constexpr int64_t kMinSliceDepth = 128;
constexpr int64_t kMinSymmetricSide = 32;
constexpr int64_t kPanelDepth = 256;  // Keeps a column of patches in the first-level cache.
constexpr int64_t kTinyVolume =
    512;  // Up to this, packing or calling BLAS costs more than it saves.
// Up to this volume, cutting one product into tiles costs a good part of its time.
constexpr int64_t kSmallVolume = 32 << 10;
constexpr int64_t kShallowSide = 8;
constexpr int64_t kMaxPackBytes = 512 << 10;
constexpr int64_t kMaxSumsBytes = 4 << 20;

double CostOf(DType dtype, double rows, double depth, double columns) {
  const double width = std::max(model::SizeOf(dtype) / 4, 1);
  const double slowness = model::KindOf(dtype) == model::Kind::kComplex ? 2
                          : Blas::Handles(model::ArithmeticType(dtype)) ? 1
                                                                        : 4;
  const double elements = (rows + columns) * depth + rows * columns;
  return kUnitCost + width * (slowness * rows * depth * columns + kElementCost * elements);
}

bool IsByColumns(const Plane& plane) {
  return model::Magnitude(plane.row_stride) < model::Magnitude(plane.column_stride);
}

// The last two axes of an operand. The stride of an axis of length 1 could be anything.
Plane MatrixOf(const Operand& operand, int64_t rows, int64_t columns) {
  const size_t rank = operand.strides.size();
  return {operand.data, rows > 1 ? operand.strides[rank - 2] : 0,
          columns > 1 ? operand.strides[rank - 1] : 0};
}

// The side of the fewest near-equal tiles of at most about `limit` that cover `length`.
int64_t EvenSide(int64_t length, int64_t limit, int64_t multiple = kThin) {
  const int64_t side = DivideRoundingUp(length, DivideRoundingUp(length, limit));
  return std::min(length, DivideRoundingUp(side, multiple) * multiple);
}

// Repeated products tend to share a matrix. Each begins where the last of its thread ended.
ThreadPool::Direction NextDirection() {
  thread_local bool backward = true;
  backward = !backward;
  return backward ? ThreadPool::Direction::kBackward : ThreadPool::Direction::kForward;
}

// The loop that takes a tile of such a product whole and where it lies, if that is quickest.
ProductLoop DirectLoop(DType dtype, int64_t rows, int64_t depth, int64_t columns) {
  const SmallProductLoops small = FindSmallProductLoops(dtype);
  if (rows == 1 && columns == 1) {
    if (depth > kSmallVolume) return nullptr;
    if (small.dot != nullptr) return small.dot;
  }
  const bool tiny = depth <= kTinyVolume && rows * columns <= kTinyVolume &&
                    rows * columns * depth <= kTinyVolume;
  const bool shallow =
      depth <= kShallowSide && columns > 1 && std::min(rows, columns) <= kShallowSide;
  if (small.shallow != nullptr && (tiny || shallow)) return small.shallow;
  return tiny ? FindProductLoop(dtype) : nullptr;
}

// Runs one small product with no set-up, unless it needs some.
bool RunIfSmall(const Matmul& matmul) {
  if (IsHalf(matmul.a_dtype) || IsHalf(matmul.b_dtype)) return false;
  if (!matmul.batch.empty() || matmul.depth > kSmallVolume ||
      matmul.rows * matmul.columns > kSmallVolume ||
      matmul.rows * matmul.columns * matmul.depth > kSmallVolume) {
    return false;
  }
  const int64_t size = model::SizeOf(matmul.dtype);
  PartialProduct p = {matmul.rows,
                      matmul.depth,
                      matmul.columns,
                      MatrixOf(matmul.a, matmul.rows, matmul.depth),
                      MatrixOf(matmul.b, matmul.depth, matmul.columns),
                      {matmul.c, matmul.columns * size, size},
                      false};
  if (p.rows == 1 && p.columns > 1) p = Transposed(p);
  if (const ProductLoop loop = DirectLoop(matmul.dtype, p.rows, p.depth, p.columns)) {
    loop(p);
    return true;
  }
  const FloatProductLoop loop = FindFloatProductLoop(matmul.dtype);
  if (loop != nullptr) loop(p, kNoBand);
  return loop != nullptr;
}

class Multiplication {
 public:
  Multiplication(const Matmul& matmul, const Blas* blas)
      : dtype_(matmul.dtype),
        a_dtype_(matmul.a_dtype),
        b_dtype_(matmul.b_dtype),
        sum_dtype_(model::ArithmeticType(dtype_)),
        size_(model::SizeOf(dtype_)),
        sum_size_(model::SizeOf(sum_dtype_)),
        loop_(FindProductLoop(sum_dtype_)),
        moves_(FindMoveLoops(size_)),
        rows_(matmul.rows),
        depth_(matmul.depth),
        columns_(matmul.columns),
        a_(MatrixOf(matmul.a, rows_, depth_)),
        b_(MatrixOf(matmul.b, depth_, columns_)),
        c_(matmul.c),
        // The same loops run whether or not it is 1, so that storing the matrix changes no bit.
        scale_(matmul.MayScale() ? &matmul.scale : nullptr) {
    Simplify(matmul);
    if (!IsHalf(a_dtype_) && !IsHalf(b_dtype_))
      direct_loop_ = DirectLoop(dtype_, rows_, depth_, columns_);
    tiny_ = direct_loop_ != nullptr || depth_ <= kTinyVolume / (rows_ * columns_);
    if (!tiny_) float_loop_ = FindFloatProductLoop(sum_dtype_);
    if (!tiny_ && float_loop_ == nullptr && Blas::Handles(sum_dtype_)) blas_ = blas;
    if (float_loop_ != nullptr) ChooseHalfLoop();
    symmetric_ = matrices_ == 1 && a_dtype_ == b_dtype_ && rows_ == columns_ &&
                 rows_ >= kMinSymmetricSide && depth_ >= kMinSymmetricSide && a_.data == b_.data &&
                 a_.row_stride == b_.column_stride && a_.column_stride == b_.row_stride;
    ChooseTile();
    ChooseSlices();
  }

  void Run(Crew crew) const {
    if (crew.pool != nullptr) crew.direction = NextDirection();
    const bool backward = crew.direction == ThreadPool::Direction::kBackward;
    const double cost = Cost(tile_rows_, slice_depth_, tile_columns_);
    const auto group = static_cast<int64_t>(std::max(TaskCost() / cost, 1.0));
    const auto rounds = static_cast<int64_t>(std::min<double>(cost / kMaxTaskCost, 1e15)) + 1;
    const int64_t round_depth = DivideRoundingUp(slice_depth_, rounds);
    const bool in_place = InPlace();
    const int64_t tiles = Tiles();
    const int64_t wave = in_place ? tiles : TilesPerWave();
    const Allowance allowance(crew, ScratchBytes());
    Scratch scratch;
    std::byte* sums = in_place ? nullptr : scratch.Take(ScratchBytes());
    // What is left out is still added up, and stale bytes could be slow subnormals.
    if (symmetric_ && !in_place) std::fill_n(sums, ScratchBytes(), std::byte{0});

    for (int64_t first = 0; first < tiles && !crew.cancelled; first += wave) {
      const int64_t count = std::min(wave, tiles - first);
      for (int64_t done = 0; done < slice_depth_ && !crew.cancelled; done += round_depth) {
        crew.RunRanges(count * slices_, group, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            // Within a task, small units are quicker in the order of memory.
            const int64_t unit = backward && group <= kEnoughUnits ? begin + (end - 1 - i) : i;
            PartialProduct product = Tile(first + unit / slices_);
            const int64_t band = BandOf(product);
            product.rows = std::min(product.rows - product.columns, band) + product.columns;
            if (product.rows <= 0) continue;
            if (!in_place) product.c = SumsOf(sums, unit, product);
            const int64_t slice = unit % slices_ * slice_depth_;
            const int64_t stop =
                std::min(slice + std::min(done + round_depth, slice_depth_), depth_);
            product.adds = done > 0;
            Accumulate(product, band, slice + done, stop);
          }
        });
      }
      if (in_place) continue;
      crew.RunRanges(count, group, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          Store(Tile(first + i), sums + i * slices_ * SumsBytes());
        }
      });
    }
    if (symmetric_) Mirror(crew);
  }

  int64_t ScratchBytes() const { return InPlace() ? 0 : TilesPerWave() * slices_ * SumsBytes(); }

 private:
  // Whether the sums are made in the result itself.
  bool InPlace() const {
    return slices_ == 1 && sum_dtype_ == dtype_ &&
           Blas::Reaches({c_, columns_ * size_, size_}, tile_rows_, tile_columns_, size_);
  }

  int64_t TilesPerWave() const {
    return std::clamp<int64_t>(kMaxSumsBytes / (slices_ * SumsBytes()), 1, Tiles());
  }

  void Simplify(const Matmul& matmul) {
    batch_.shape = matmul.batch;
    for (const Operand* operand : {&matmul.a, &matmul.b}) {
      batch_.operands.push_back({nullptr, {operand->strides.begin(), operand->strides.end() - 2}});
    }
    CollapseAxes(batch_);
    model::Dims& a_strides = batch_.operands[0].strides;
    model::Dims& b_strides = batch_.operands[1].strides;
    // A stack of matrices times one matrix is one tall product.
    if (!batch_.shape.empty() && b_strides.back() == 0 &&
        (rows_ == 1 || a_strides.back() == rows_ * a_.row_stride)) {
      if (rows_ == 1) a_.row_stride = a_strides.back();
      rows_ *= batch_.shape.back();
      for (model::Dims* dims : {&batch_.shape, &a_strides, &b_strides}) dims->pop_back();
    }
    // A row of results lies as a column does, which leaves one kind of product with a vector.
    if (rows_ == 1) {
      std::swap(rows_, columns_);
      std::swap(a_dtype_, b_dtype_);
      std::swap(a_strides, b_strides);
      a_ = Transposed(std::exchange(b_, Transposed(a_)));
    }
    matrices_ = Product(batch_.shape, {0, static_cast<int>(batch_.shape.size())});
  }

  // A matrix of halves that meets only a few vectors is read where it lies.
  void ChooseHalfLoop() {
    const bool is_b = columns_ > rows_;
    const DType dtype = is_b ? b_dtype_ : a_dtype_;
    const Plane& matrix = is_b ? b_ : a_;
    const int size = model::SizeOf(dtype);
    if (!IsHalf(dtype) || std::min(rows_, columns_) > kFewVectors) return;
    if (matrix.row_stride != size && matrix.column_stride != size) return;
    float_loop_ = FindFloatProductLoop(dtype);
    (is_b ? widens_b_ : widens_a_) = true;
  }

  void ChooseTile() {
    if (float_loop_ != nullptr && sum_dtype_ == dtype_ && columns_ > 1) return ChooseTallTile();
    const int64_t side = sum_dtype_ == dtype_ ? kMaxSide : kMaxSide / 2;
    tile_rows_ = EvenSide(rows_, columns_ < kThin ? kMaxThinSide : side);
    tile_columns_ = EvenSide(columns_, rows_ < kThin ? kMaxThinSide : side);
    if (columns_ == 1 && IsByColumns(a_)) {
      // Reading a matrix once, by columns, is quick only if they stay long.
      if (depth_ >= kEnoughUnits * kMinSliceDepth) tile_rows_ = EvenSide(rows_, kMaxColumnLength);
      return;
    }
    // A task's worth or less, so that the next product finds the last few in the cache.
    while (columns_ == 1 && tile_rows_ > kThin && Cost(tile_rows_, depth_, 1) > kTaskCost / 2) {
      tile_rows_ = EvenSide(rows_, DivideRoundingUp(tile_rows_, 2));
    }
    while (Tiles() < kEnoughUnits && Cost(tile_rows_, depth_, tile_columns_) > 2 * kTaskCost) {
      const bool cuts_rows = tile_rows_ >= tile_columns_;
      int64_t& longer = cuts_rows ? tile_rows_ : tile_columns_;
      // Each tile packs its operands anew, so small ones pay only when threads would go idle.
      const int64_t floor = Tiles() < 4 ? kMaxSide / 4 : kMaxSide / 2;
      if (longer <= floor) break;
      longer = EvenSide(cuts_rows ? rows_ : columns_, DivideRoundingUp(longer, 2));
    }
  }

  // The float loop packs b for each tile, but seldom a.
  void ChooseTallTile() {
    constexpr int64_t kRowMultiple = int64_t{4} * kPatchRows;
    const bool streams_b = rows_ <= kFewRows && !IsByColumns(b_);
    tile_rows_ = EvenSide(rows_, 2 * kMaxSide, kRowMultiple);
    tile_columns_ = EvenSide(columns_, streams_b ? kMaxThinSide : kMaxSide / 2, kWidestPatch);
    if (streams_b) return;
    // Slices pack nothing twice.
    if (depth_ / kEnoughUnits >= std::max(rows_, columns_)) return;
    const int64_t tallness = IsByColumns(a_) ? 1 : 4;
    while (Tiles() < kEnoughUnits && Cost(tile_rows_, depth_, tile_columns_) > 2 * kTaskCost) {
      const int64_t floor = Tiles() < 4 ? kWidestPatch : 2 * kWidestPatch;
      if (tile_columns_ > floor && tile_rows_ < tallness * tile_columns_) {
        tile_columns_ = EvenSide(columns_, DivideRoundingUp(tile_columns_, 2), kWidestPatch);
      } else if (tile_rows_ > 2 * floor) {
        tile_rows_ = EvenSide(rows_, DivideRoundingUp(tile_rows_, 2), kRowMultiple);
      } else {
        break;
      }
    }
  }

  void ChooseSlices() {
    slice_depth_ = depth_;
    if (direct_loop_ != nullptr) return;
    const double worthwhile = Cost(tile_rows_, depth_, tile_columns_) / TaskCost();
    // Adding up the slices must cost little beside computing them.
    const int64_t min_depth = std::max(kMinSliceDepth, 4 * std::min(tile_rows_, tile_columns_));
    const int64_t slices =
        std::min({static_cast<int64_t>(std::min<double>(worthwhile, kEnoughUnits)),
                  kEnoughUnits / Tiles(), depth_ / min_depth, kMaxSumsBytes / SumsBytes()});
    slice_depth_ = DivideRoundingUp(depth_, std::max<int64_t>(slices, 1));
    slices_ = DivideRoundingUp(depth_, slice_depth_);
  }

  // A product with a vector packs nothing, so it loses little by smaller tasks.
  double TaskCost() const { return columns_ == 1 && rows_ > 1 ? kTaskCost / 4 : kTaskCost; }

  double Cost(int64_t rows, int64_t depth, int64_t columns) const {
    return CostOf(dtype_, rows, depth, columns);
  }

  int64_t Tiles() const {
    return matrices_ * DivideRoundingUp(rows_, tile_rows_) *
           DivideRoundingUp(columns_, tile_columns_);
  }

  // Of one unit's sums, in whole blocks for the elementwise loops.
  int64_t SumsBytes() const { return BlockBytes(tile_rows_ * tile_columns_, sum_size_); }

  static int64_t BlockBytes(int64_t elements, int size) {
    return DivideRoundingUp(elements, kBlock) * kBlock * size;
  }

  Plane SumsOf(std::byte* sums, int64_t unit, const PartialProduct& tile) const {
    return {sums + unit * SumsBytes(), tile.columns * sum_size_, sum_size_};
  }

  PartialProduct Tile(int64_t index) const {
    const auto next_start = [&](int64_t length, int64_t side) -> int64_t {
      if (side == length) return 0;
      const int64_t count = DivideRoundingUp(length, side);
      return std::exchange(index, index / count) % count * side;
    };
    const int64_t column = next_start(columns_, tile_columns_);
    const int64_t row = next_start(rows_, tile_rows_);
    const Plane c = {c_ + index * rows_ * columns_ * size_, columns_ * size_, size_};
    PartialProduct tile = {.rows = std::min(tile_rows_, rows_ - row),
                           .depth = depth_,
                           .columns = std::min(tile_columns_, columns_ - column),
                           .a = From(a_, row, 0),
                           .b = From(b_, 0, column),
                           .c = From(c, row, column),
                           .adds = false,
                           .scale = scale_};
    for (size_t axis = batch_.shape.size(); axis-- > 0;) {
      const int64_t position = axis == 0 ? index : next_start(batch_.shape[axis], 1);
      tile.a.data += position * batch_.operands[0].strides[axis];
      tile.b.data += position * batch_.operands[1].strides[axis];
    }
    return tile;
  }

  // Of x.T @ x, only the upper triangle is computed: in a tile, the elements whose row exceeds
  // their column by at most this.
  int64_t BandOf(const PartialProduct& tile) const {
    if (!symmetric_) return kNoBand;
    const int64_t first = (tile.c.data - c_) / size_;
    return first % columns_ - first / columns_;
  }

  // Fills the lower triangle from the upper.
  void Mirror(const Crew& crew) const {
    const Plane c = {c_, columns_ * size_, size_};
    const auto strips = static_cast<int64_t>(std::max(kTaskCost / Cost(kThin, 1, columns_), 1.0));
    crew.RunRanges(rows_, strips * kThin, [&](int64_t begin, int64_t end) {
      for (int64_t top = begin; top < end; top += kThin) {
        const int64_t height = std::min(kThin, end - top);
        if (top > 0) moves_.copy(From(c, top, 0), From(Transposed(c), top, 0), height, top);
        for (int64_t i = 1; i < height; ++i) {
          moves_.copy(From(c, top + i, top), From(Transposed(c), top + i, top), 1, i);
        }
      }
    });
  }

  // A copy in the dtype of the sums, whose rows or else whose columns are dense.
  Plane Pack(const Plane& from, DType dtype, int64_t rows, int64_t columns, bool by_rows,
             Scratch& scratch) const {
    if (!by_rows) return Transposed(Pack(Transposed(from), dtype, columns, rows, true, scratch));
    const int size = model::SizeOf(dtype);
    std::byte* packed = scratch.Take(BlockBytes(rows * columns, size));
    FindMoveLoops(size).copy({packed, columns * size, size}, from, rows, columns);
    if (sum_dtype_ != dtype) packed = Convert(packed, rows * columns, dtype, sum_dtype_, scratch);
    return {packed, columns * sum_size_, sum_size_};
  }

  static std::byte* Convert(std::byte* data, int64_t count, DType from, DType to,
                            Scratch& scratch) {
    std::byte* converted = scratch.Take(BlockBytes(count, model::SizeOf(to)));
    const Source source = {data, kBlock * model::SizeOf(from)};
    FindCastLoop(from, to)(count, converted, source, source, source);
    return converted;
  }

  // Whether a matrix is copied before it is multiplied, and if so into which order.
  enum class Packing : uint8_t { kNone, kByRows, kByColumns };

  Packing PackingOf(const Plane& matrix, DType dtype, int64_t rows, int64_t columns,
                    Packing for_loop) const {
    const bool converts = sum_dtype_ != dtype;
    const int size = model::SizeOf(dtype);
    if (float_loop_ != nullptr && !converts) return Packing::kNone;
    if (float_loop_ != nullptr || blas_ != nullptr) {
      if (!converts && Blas::Reaches(matrix, rows, columns, size)) return Packing::kNone;
      const bool by_columns =
          rows > 1 && (columns == 1 || model::Magnitude(matrix.row_stride) == uint64_t{1} * size);
      return by_columns ? Packing::kByColumns : Packing::kByRows;
    }
    // A matrix that is read again and again stays in the caches better once it is compact.
    if (!tiny_ && std::min(tile_rows_, tile_columns_) >= 4 * kThin) return for_loop;
    const int64_t stride = for_loop == Packing::kByRows ? matrix.column_stride : matrix.row_stride;
    return !converts && (tiny_ || stride == size) ? Packing::kNone : for_loop;
  }

  // Works through the depths from `begin` to `end` - 1 of a tile.
  void Accumulate(const PartialProduct& tile, int64_t band, int64_t begin, int64_t end) const {
    if (direct_loop_ != nullptr) return direct_loop_(tile);
    const bool thin = tile.columns < kThin;
    int64_t step = float_loop_ == nullptr && blas_ == nullptr && !thin ? kPanelDepth : end - begin;
    const Packing left =
        widens_a_ ? Packing::kNone
                  : PackingOf(tile.a, a_dtype_, tile.rows, end - begin, Packing::kByRows);
    const Packing right = widens_b_ ? Packing::kNone
                                    : PackingOf(tile.b, b_dtype_, end - begin, tile.columns,
                                                thin ? Packing::kByColumns : Packing::kByRows);
    if (left != Packing::kNone) step = std::min(step, kMaxPackBytes / sum_size_ / tile.rows);
    if (right != Packing::kNone) step = std::min(step, kMaxPackBytes / sum_size_ / tile.columns);
    for (int64_t at = begin; at < end; at += step) {
      Scratch scratch;
      PartialProduct p = tile;
      p.depth = std::min(step, end - at);
      p.a = From(p.a, 0, at);
      p.b = From(p.b, at, 0);
      p.adds = tile.adds || at > begin;
      if (left != Packing::kNone)
        p.a = Pack(p.a, a_dtype_, p.rows, p.depth, left == Packing::kByRows, scratch);
      if (right != Packing::kNone) {
        p.b = Pack(p.b, b_dtype_, p.depth, p.columns, right == Packing::kByRows, scratch);
      }
      if (float_loop_ != nullptr) {
        float_loop_(widens_b_ ? Transposed(p) : p, band);
      } else if (blas_ != nullptr) {
        blas_->Multiply(sum_dtype_, p);
      } else {
        loop_(p);
      }
    }
  }

  // Adds up a tile's slices, in order, and writes the total to the result.
  void Store(const PartialProduct& tile, std::byte* sums) const {
    const int64_t count = tile.rows * tile.columns;
    const Source total = {sums, kBlock * sum_size_};
    for (int64_t slice = 1; slice < slices_; ++slice) {
      const Source part = {sums + slice * SumsBytes(), total.block_step};
      FindVectorLoop(model::Op::kAdd, sum_dtype_)(count, sums, total, part, part);
    }
    Scratch scratch;
    if (sum_dtype_ != dtype_) sums = Convert(sums, count, sum_dtype_, dtype_, scratch);
    moves_.copy(tile.c, {sums, tile.columns * size_, size_}, tile.rows, tile.columns);
  }

  DType dtype_;
  DType a_dtype_;
  DType b_dtype_;
  DType sum_dtype_;
  int size_;
  int sum_size_;
  ProductLoop loop_;
  const MoveLoops& moves_;
  // At most one of these is set, and serves in place of `loop_`.
  ProductLoop direct_loop_ = nullptr;
  FloatProductLoop float_loop_ = nullptr;
  const Blas* blas_ = nullptr;
  // Whether `float_loop_` takes that operand as halves.
  bool widens_a_ = false;
  bool widens_b_ = false;
  bool tiny_ = false;
  bool symmetric_ = false;

  int64_t rows_;
  int64_t depth_;
  int64_t columns_;
  Plane a_;
  Plane b_;
  std::byte* c_;
  const double* scale_;
  Arguments batch_;  // Its operands have only strides.
  int64_t matrices_ = 1;

  int64_t tile_rows_ = 1;
  int64_t tile_columns_ = 1;
  int64_t slice_depth_ = 1;
  int64_t slices_ = 1;
};

}  // namespace

template <>
Effort EffortOf(const Matmul& matmul) {
  const double matrices = Product(matmul.batch, {0, static_cast<int>(matmul.batch.size())});
  return EffortOf(matrices * CostOf(matmul.dtype, matmul.rows, matmul.depth, matmul.columns),
                  kBriefCost);
}

void RunRoutine(const Matmul& matmul, const Crew& crew, const Blas* blas) {
  if (!RunIfSmall(matmul)) Multiplication(matmul, blas).Run(crew);
}

}  // namespace arrayd::kernels::cpu
