#include <arrayd/arrayd.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <complex>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <numeric>
#include <sstream>
#include <thread>

#include "proto/model/error.h"
#include "proto/npy/header.h"
#include "tests/harness/daemon.h"

namespace arrayd {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// The start of a file whose header holds `text`.
std::string Framed(const std::string& text, char major = 1) {
  std::string bytes = "\x93NUMPY"s + major + '\0';
  for (int i = 0; i < (major == 1 ? 2 : 4); ++i) bytes += static_cast<char>(text.size() >> 8 * i);
  return bytes + text;
}

std::string Dict(const std::string& descr, const std::string& shape,
                 const std::string& fortran_order = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortran_order + ", 'shape': " + shape +
         ", }";
}

// A header of the usual 128 bytes.
std::string Padded(std::string text) {
  text.resize(117, ' ');
  return Framed(text + "\n");
}

std::string Refusal(const std::string& file) {
  const absl::Status status = npy::ParseHeader(file).status();
  if (status.ok()) return "accepted";
  EXPECT_EQ(model::KindOf(status), model::ErrorKind::kValue) << status;
  return std::string(status.message());
}

TEST(NpyHeader, IsWrittenAsNumPyWritesIt) {
  using model::DType;
  EXPECT_EQ(npy::FormatHeader({DType::kFloat64, {}}), Padded(Dict("'<f8'", "()")));
  EXPECT_EQ(npy::FormatHeader({DType::kBool, {3}}), Padded(Dict("'|b1'", "(3,)")));
  EXPECT_EQ(npy::FormatHeader({DType::kUInt16, {2, 300}, true}),
            Padded(Dict("'<u2'", "(2, 300)", "True")));
  // The text would fit in 128 bytes, but not with the room for growth.
  EXPECT_EQ(npy::FormatHeader({DType::kComplex64, model::Dims(15, 1)}).size(), 192);
}

TEST(NpyHeader, ReadsBackForEveryDTypeAndOrder) {
  for (const model::DTypeInfo& info : model::kDTypes) {
    for (const bool flag : {false, true}) {
      const npy::Header header{info.dtype, {int64_t{5} << 32, 0, 7}, flag, !flag && info.size > 1};
      EXPECT_EQ(npy::ParseHeader(npy::FormatHeader(header)).value(), header) << info.name;
    }
  }
}

TEST(NpyHeader, MayHaveAnyVersionKeyOrderQuotesAndPadding) {
  const npy::Header expected{model::DType::kInt32, {2, 3}, true};
  const std::string text = "{ \"shape\":(2L,3L,),\n'fortran_order' :True,\t'descr':\"=i4\"}";

  for (const char major : {1, 2, 3}) {
    const std::string file = Framed(text + std::string(major == 1 ? 60'000 : 100'000, ' '), major);
    EXPECT_EQ(npy::HeaderBytes(file.substr(0, npy::kPrefixBytes)).value(), std::ssize(file));
    EXPECT_EQ(npy::ParseHeader(file + "data").value(), expected);
  }
}

TEST(NpyHeader, RefusalsNameTheirCause) {
  std::string many_axes;
  for (int axis = 0; axis <= model::kMaxRank; ++axis) many_axes += "1,";
  const std::pair<std::string, const char*> cases[] = {
      {"", "empty"},
      {"PK\3\4 and more", ".npz"},
      {"1,2,3\n", "not an .npy file"},
      {Framed(Dict("'<f4'", "()"), 4), "version 4.0"},
      {"\x93NUMPY\2\0\xff\xff\xff\xff"s, "claims 4294967295 bytes"},
      {Framed(Dict("'|O'", "(1,)")), "object dtype"},
      {Framed(Dict("[('x', '<f4')]", "(1,)")), "structured dtype"},
      {Framed(Dict("'<U3'", "(1,)")), "dtype '<U3'"},
      {Framed(Dict("'<f16'", "(1,)")), "dtype '<f16'"},
      {Framed(Dict("'\xff'", "(1,)")), "dtype '\\xff'"},
      {Framed(Dict("''", "(1,)")), "dtype ''"},
      {Framed(Dict("'<f4'", "(1,)", "0")), "True or False"},
      {Framed(Dict("'<f4'", "[1]")), "a tuple"},
      {Framed(Dict("'<f4'", "(1)")), "',' in 'shape'"},
      {Framed(Dict("'<f4'", "(1.5, 2)")), "',' in 'shape'"},
      {Framed(Dict("'<f4'", "(-1,)")), "bad shape"},
      {Framed(Dict("'<f4'", "(4294967296, 4294967296)")), "bad shape"},
      {Framed(Dict("'<f4'", "(99999999999999999999,)")), "64-bit integer"},
      {Framed(Dict("'<f4'", "(" + many_axes + ")")), "more than 32 axes"},
      {Framed(Dict("'<f4'", std::string(50'000, '('))), "64-bit integer"},
      {Framed(Dict("'<f4'", "()") + "x"), "only padding"},
      {Framed("{'descr': '<f4', 'shape': ()}"), "lacks the key 'fortran_order'"},
      {Framed("{'descr': '<f4', 'fortran_order': True}"), "lacks the key 'shape'"},
      {Framed("{'shape': (), 'fortran_order': True}"), "lacks the key 'descr'"},
      {Framed("{'colour': 1}"), "unknown key 'colour'"},
  };

  for (const auto& [file, cause] : cases) EXPECT_THAT(Refusal(file), HasSubstr(cause));
}

TEST(NpyHeader, IsRefusedWhereverTheFileOrTheTextIsCut) {
  const std::string text = Dict("'<f4'", "(2, 3)");
  const std::string file = Framed(text);

  for (size_t size = 1; size < file.size(); ++size) {
    EXPECT_THAT(Refusal(file.substr(0, size)), HasSubstr("truncated")) << size;
  }
  for (size_t size = 0; size < text.size(); ++size) {
    EXPECT_THAT(Refusal(Framed(text.substr(0, size)) + "data"), HasSubstr("malformed")) << size;
  }
}

class NpyFile : public testing::Test {
 protected:
  void Write(const std::string& bytes) const { std::ofstream(path_, std::ios::binary) << bytes; }

  std::string Contents() const {
    return (std::ostringstream() << std::ifstream(path_, std::ios::binary).rdbuf()).str();
  }

  int64_t FilesInFolder() const {
    return std::distance(fs::directory_iterator(folder_.path()), {});
  }
  int64_t Stat(const std::string& name) const { return session_.stats().at(name); }

  Array Counting(const Shape& shape) const {
    std::vector<int32_t> values(std::reduce(shape.begin(), shape.end(), 1, std::multiplies()));
    std::iota(values.begin(), values.end(), 0);
    return session_.from_host(values, shape);
  }

  static std::string BytesOf(const Array& array, Order order) {
    std::string bytes(array.nbytes(), '\0');
    array.get(std::as_writable_bytes(std::span(bytes)), order);
    return bytes;
  }

  // Checks the file's elements, and then what loading it gives.
  void ExpectSavedIn(Order order, const Array& array) const {
    SCOPED_TRACE(testing::PrintToString(array.shape()));
    save(path_, array);
    const Array loaded = load(session_, path_);

    const std::string expected = BytesOf(array, order);
    EXPECT_TRUE(Contents().substr(128) == expected);
    EXPECT_TRUE(BytesOf(loaded, order) == expected);
    EXPECT_EQ(loaded.shape(), array.shape());
    EXPECT_EQ(loaded.dtype(), array.dtype());
    EXPECT_TRUE(order == Order::c ? loaded.is_c_contiguous() : loaded.is_f_contiguous());
  }

  int ErrnoOf(const std::function<void()>& action) const {
    try {
      action();
    } catch (const fs::filesystem_error& error) {
      EXPECT_THAT(error.path1().string(), testing::StartsWith(folder_.path()));
      return error.code().value();
    }
    return 0;
  }

  harness::Daemon daemon_{{"--device-memory", "64MiB"}};
  Session session_ = connect(daemon_.address());
  harness::TempFolder folder_;
  fs::path path_ = fs::path(folder_.path()) / "a.npy";
};

TEST_F(NpyFile, HoldsTheHeaderAndThenTheElements) {
  save(path_, session_.from_host(std::vector<int16_t>{1, 2, 3, -1}, {2, 2}).transpose());

  EXPECT_EQ(Contents(), Padded(Dict("'<i2'", "(2, 2)", "True")) + "\1\0\2\0\3\0\xff\xff"s);
}

TEST_F(NpyFile, IsInFortranOrderOnlyForAnArrayThatIsDenseInThatOrderAlone) {
  const Array a = Counting({3, 4, 5});

  ExpectSavedIn(Order::c, a);
  ExpectSavedIn(Order::fortran, a.transpose());
  ExpectSavedIn(Order::c, a.transpose().slice(Slice{.step = -2}));
  ExpectSavedIn(Order::c, a.slice(0, 0).broadcast_to({2, 5}));
  ExpectSavedIn(Order::c, a + 1);
  ExpectSavedIn(Order::c, a.slice(1, 2, 3));
  ExpectSavedIn(Order::c, session_.empty({4, 0, 2}, DType::complex64, Order::fortran));
}

TEST_F(NpyFile, MayTakeManyPiecesOfRowsOrOfOneRow) {
  const Array a = Counting({2, 1'100'003});

  ExpectSavedIn(Order::c, a);
  ExpectSavedIn(Order::fortran, a.transpose());
  ExpectSavedIn(Order::c, a.reshape({-1, 2}));
}

TEST_F(NpyFile, NeedsNoSecondCopyOnTheDevice) {
  constexpr int64_t kRows = 5 << 10;
  // 40 MiB in all, of the daemon's 64.
  save(path_, session_.arange(1024, DType::int64).broadcast_to({kRows, 1024}));
  const int64_t peak_of_save = Stat("session_peak_bytes");
  const Array loaded = load(session_, path_);

  EXPECT_LT(peak_of_save, loaded.nbytes() / 3);
  EXPECT_LT(Stat("session_peak_bytes"), loaded.nbytes() * 4 / 3);
  EXPECT_EQ(loaded.slice(kRows - 1, 1023).item<int64_t>(), 1023);
}

TEST_F(NpyFile, MayBeBigEndianInEachPartOfAComplexNumber) {
  Write(Framed(Dict("'>c8'", "()"), 3) + "\x3f\x80\0\0\xc0\0\0\0"s);
  EXPECT_EQ(load(session_, path_).item<std::complex<float>>(), std::complex<float>(1, -2));

  Write(Framed(Dict("'>i2'", "(2, 2)", "True"), 2) + "\0\1\0\2\1\0\xff\xfe"s);
  EXPECT_THAT(load(session_, path_).to_vector<int16_t>(), ElementsAre(1, 256, 2, -2));
}

TEST_F(NpyFile, IsFoundTruncatedBeforeAnythingIsAllocated) {
  Write(Framed(Dict("'<f8'", "(1000000,)")) + "abc");

  EXPECT_THAT([&] { load(session_, path_); },
              ThrowsMessage<Error>(
                  testing::AllOf(HasSubstr("a.npy: the file is truncated"),
                                 HasSubstr("needs 8000000 bytes of data, but there are only 3"))));
  EXPECT_EQ(Stat("operations"), 0);
}

TEST_F(NpyFile, TooLargeForTheDeviceIsAMemoryError) {
  Write(Padded(Dict("'|u1'", "(100000000,)")));
  fs::resize_file(path_, 100'000'128);

  EXPECT_THAT([&] { load(session_, path_); },
              testing::Throws<Error>(testing::Property(&Error::kind, ErrorKind::memory)));
}

TEST_F(NpyFile, MayBeAPipe) {
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  {
    const std::jthread writer([&] { save(path_, Counting({3})); });
    EXPECT_THAT(load(session_, path_).to_vector<int32_t>(), ElementsAre(0, 1, 2));
  }

  const std::jthread writer([&] { Write(Framed(Dict("'<f8'", "(2,)")) + "abc"); });
  EXPECT_THAT([&] { load(session_, path_); }, ThrowsMessage<Error>(HasSubstr("only 3")));
  EXPECT_TRUE(fs::is_fifo(path_));
}

TEST_F(NpyFile, FileSystemFailuresCarryTheirErrno) {
  const Array a = Counting({3});

  EXPECT_EQ(ErrnoOf([&] { load(session_, path_); }), ENOENT);
  EXPECT_EQ(ErrnoOf([&] { load(session_, folder_.path()); }), EISDIR);
  EXPECT_EQ(ErrnoOf([&] { save(path_ / "b.npy", a); }), ENOENT);
  EXPECT_EQ(ErrnoOf([&] { save(folder_.path(), a); }), EISDIR);
  EXPECT_EQ(FilesInFolder(), 0);
}

TEST_F(NpyFile, OutlivesASaveThatRunsOutOfRoom) {
  Write("old");
  const Array a = Counting({10'000});
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small{1000, usual.rlim_max};

  std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const int error = ErrnoOf([&] { save(path_, a); });
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);

  EXPECT_EQ(error, EFBIG);
  EXPECT_EQ(Contents(), "old");
  EXPECT_EQ(FilesInFolder(), 1);
}

TEST_F(NpyFile, OutlivesTheSaveOfAnArrayThatHoldsAnError) {
  Write("old");

  EXPECT_THROW(save(path_, session_.empty({1 << 30})), Error);

  EXPECT_EQ(Contents(), "old");
  EXPECT_EQ(FilesInFolder(), 1);
}

TEST_F(NpyFile, KeepsItsPermissionsAndTheLinksToItWhenReplaced) {
  constexpr auto kPermissions = static_cast<fs::perms>(0662);
  const fs::path link = fs::path(folder_.path()) / "link";
  Write("old");
  fs::permissions(path_, kPermissions);
  fs::create_symlink(path_.filename(), link);

  save(link, Counting({2}));

  EXPECT_THAT(load(session_, path_).to_vector<int32_t>(), ElementsAre(0, 1));
  EXPECT_EQ(fs::status(path_).permissions(), kPermissions);
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(FilesInFolder(), 2);
}

}  // namespace
}  // namespace arrayd
