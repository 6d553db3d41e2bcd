#include "server/store/state_directory.h"

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "tests/harness/temp_folder.h"

namespace arrayd::store {
namespace {

namespace fs = std::filesystem;

std::string Contents(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

fs::path Fixture(int version) {
  return fs::path(ARRAYD_SOURCE_DIR) / "tests/server/fixtures" /
         ("state-v" + std::to_string(version));
}

class StateDirectoryTest : public testing::Test {
 protected:
  harness::TempFolder folder_;
  fs::path path_ = fs::path(folder_.path()) / "state";
};

TEST_F(StateDirectoryTest, ANewOneHasTheFormatOfTheLatestFixture) {
  ASSERT_TRUE(StateDirectory::Open(path_).ok());

  EXPECT_EQ(Contents(path_ / "version"), Contents(Fixture(StateDirectory::kVersion) / "version"));
}

TEST_F(StateDirectoryTest, EveryReleasedFormatOpens) {
  for (int version = 2; version <= StateDirectory::kVersion; ++version) {
    fs::remove_all(path_);
    fs::copy(Fixture(version), path_, fs::copy_options::recursive);

    EXPECT_EQ(StateDirectory::Open(path_).status(), absl::OkStatus()) << version;
  }
}

TEST_F(StateDirectoryTest, ALaterOrDamagedOneIsRefusedAndLeftAlone) {
  fs::create_directories(path_);
  for (const auto& [text, code] :
       {std::pair("999\n", absl::StatusCode::kFailedPrecondition),
        std::pair("1\n", absl::StatusCode::kDataLoss), std::pair("", absl::StatusCode::kDataLoss),
        std::pair("one\n", absl::StatusCode::kDataLoss)}) {
    std::ofstream(path_ / "version") << text;

    EXPECT_EQ(StateDirectory::Open(path_).status().code(), code) << text;
    EXPECT_EQ(Contents(path_ / "version"), text);
  }
}

TEST_F(StateDirectoryTest, ItHasOneHolderAtATime) {
  {
    const auto first = StateDirectory::Open(path_);

    EXPECT_EQ(StateDirectory::Open(path_).status().code(), absl::StatusCode::kAlreadyExists);
  }
  EXPECT_TRUE(StateDirectory::Open(path_).ok());
}

}  // namespace
}  // namespace arrayd::store
