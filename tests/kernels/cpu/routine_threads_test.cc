#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <iterator>
#include <numeric>
#include <vector>

#include "kernels/cpu/cpu_device.h"
#include "tests/kernels/device_fixture.h"
#include "tests/reference/samples.h"

// The CPU's memory is the host's, so these tests hand it plain vectors.
namespace arrayd::kernels::cpu {
namespace {

using model::DType;

template <class T>
std::byte* BytesOf(std::vector<T>& values) {
  return reinterpret_cast<std::byte*>(values.data());
}

// Whole numbers from -8 to 7, times `scale`.
template <class T>
std::vector<T> Samples(int64_t count, T scale = 1) {
  reference::Random random(count);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(random.Below(16) - 8) * scale;
  return values;
}

void RunOn(const Options& options, const Routine& routine) {
  const auto device = Must(Open(options));
  const auto stream = Must(device->OpenStream());
  Must(stream->Run(routine));
  Finish(*stream);
}

struct Sizes {
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

// Tiles, slices, both products with a vector, and a last tile of one column.
constexpr Sizes kSizes[] = {{150, 300, 530}, {20, 30'001, 17}, {700, 900, 1},
                            {1, 900, 700},   {1, 500'001, 1},  {16, 3, 32 * 512 + 1}};

std::vector<float> Product(const Options& options, DType dtype, Sizes n, float scale) {
  const int64_t size = model::SizeOf(dtype);
  const int64_t parts = size / 4;
  std::vector<float> a = Samples(parts * n.rows * n.depth, scale);
  std::vector<float> b = Samples(parts * n.depth * n.columns + 1, scale);
  std::vector<float> c(parts * n.rows * n.columns);
  RunOn(options, Matmul{dtype,
                        {},
                        n.rows,
                        n.depth,
                        n.columns,
                        {BytesOf(a), {size * n.depth, size}},
                        {BytesOf(b), {size * n.columns, size}},
                        BytesOf(c)});
  return c;
}

TEST(CpuMatmul, RoundsAlikeOnAnyNumberOfThreads) {
  for (const DType dtype : {DType::kFloat32, DType::kComplex64}) {
    for (const Sizes& n : kSizes) {
      EXPECT_EQ(Product({.threads = 1}, dtype, n, 0.1F), Product({.threads = 5}, dtype, n, 0.1F))
          << n.depth;
    }
  }
}

TEST(CpuMatmul, WholeNumbersComeOutTheSameWithoutOpenBlas) {
  for (const Sizes& n : kSizes) {
    EXPECT_EQ(Product({}, DType::kComplex64, n, 1),
              Product({.blas_library = "libabsent.so"}, DType::kComplex64, n, 1))
        << n.depth;
  }
}

TEST(CpuMatmul, OpenBlasIsLoadedAndStartsNoThreads) {
  Product({.threads = 1}, DType::kComplex64, kSizes[0], 1);

  void* library = dlopen(Options().blas_library.c_str(), RTLD_NOW | RTLD_NOLOAD);
  ASSERT_NE(library, nullptr);
  // How many threads it has ever had, counting the caller.
  const auto* threads = static_cast<const int*>(dlsym(library, "blas_num_threads"));
  ASSERT_NE(threads, nullptr);
  EXPECT_EQ(*threads, 1);
}

TEST(CpuMatmul, ADepthBeyondIntTakesTurnsWithOthersUntilItIsCancelled) {
  const auto device = Must(Open({.threads = 1}));
  const auto hog = Must(device->OpenStream());
  const auto other = Must(device->OpenStream());
  std::vector<double> one = {1};
  std::vector<double> endless(1);
  std::vector<double> modest(1);
  const auto count = [&](int64_t depth, std::vector<double>& total) {
    const Operand ones = {BytesOf(one), {0, 0}};
    return Matmul{DType::kFloat64, {}, 1, depth, 1, ones, ones, BytesOf(total)};
  };
  Must(hog->Run(count(int64_t{1} << 58, endless)));
  const auto ended = Must(hog->Record(Timing::kUntimed));

  Must(other->Run(count(1'000'001, modest)));
  Finish(*other);
  EXPECT_FALSE(ended->Ready());
  hog->Cancel();

  EXPECT_TRUE(ended->Wait().ok());
  EXPECT_EQ(modest[0], 1'000'001);
}

TEST(CpuScan, GoesFromFirstToLastOnAnyNumberOfThreads) {
  // More segments than one wave holds.
  std::vector<int8_t> bytes = Samples<int8_t>(9'000'001);
  std::vector<float> floats = Samples(400'001, 0.1F);
  std::vector<int8_t> byte_sums(bytes.size());
  std::vector<float> float_sums(floats.size());

  RunOn({.threads = 5}, Scan{Fold::kSum, DType::kInt8, 1, std::ssize(bytes), 1, BytesOf(bytes),
                             BytesOf(byte_sums)});
  RunOn({.threads = 5}, Scan{Fold::kSum, DType::kFloat32, 1, std::ssize(floats), 1, BytesOf(floats),
                             BytesOf(float_sums)});

  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  std::partial_sum(floats.begin(), floats.end(), floats.begin());
  EXPECT_TRUE(byte_sums == bytes);
  EXPECT_TRUE(float_sums == floats);
}

TEST(CpuNonzero, CountsOnFromOneWaveToTheNext) {
  const std::vector<int64_t> expected = {5, (32 << 20) - 1, 32 << 20, 34'000'000};
  std::vector<uint8_t> mask(expected.back() + 1);
  for (const int64_t position : expected) mask[position] = 1;
  std::vector<int64_t> positions(expected.size());

  RunOn({.threads = 3},
        Nonzero{{BytesOf(mask), std::ssize(mask), BytesOf(positions), std::ssize(positions)}});

  EXPECT_EQ(positions, expected);
}

TEST(CpuBincount, SumsTheSameOnAnyNumberOfThreads) {
  // More indices than one wave holds. The negative ones are ignored.
  std::vector<int64_t> indices = Samples<int64_t>(4'300'001);
  std::vector<double> weights = Samples(std::ssize(indices) + 1, 0.1);
  const auto sums_on = [&](int threads) {
    std::vector<double> sums(8);
    RunOn({.threads = threads}, Bincount{BytesOf(indices), BytesOf(weights), std::ssize(indices),
                                         std::ssize(sums), BytesOf(sums)});
    return sums;
  };
  double last = 0;
  for (size_t i = 0; i < indices.size(); ++i) last += indices[i] == 7 ? weights[i] : 0;

  const std::vector<double> sums = sums_on(1);

  EXPECT_NEAR(sums[7], last, 1e-6);
  EXPECT_EQ(sums_on(2), sums);
  EXPECT_EQ(sums_on(7), sums);
}

}  // namespace
}  // namespace arrayd::kernels::cpu
