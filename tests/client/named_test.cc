#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>
#include <future>
#include <string>
#include <tuple>
#include <vector>

#include "tests/client/fixture.h"

namespace arrayd::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

class Named : public SessionTest {};
ARRAYD_OVER_BOTH_TRANSPORTS(Named);

TEST_P(Named, AnArrayOutlivesItsPublisherAndThenItsName) {
  connect(address()).from_host(Counting(6)).reshape({2, 3}).publish("x", {.readers = {"bob"}});

  const Array attached = session_.attach("x");
  const std::vector<NamedArray> listed = session_.published();
  session_.unpublish("x");

  EXPECT_EQ(attached.to_vector<int32_t>(), Counting(6));
  ASSERT_EQ(listed.size(), 1);
  EXPECT_EQ(listed[0].name, "x");
  EXPECT_EQ(listed[0].owner, session_.tenant());
  EXPECT_EQ(listed[0].shape, attached.shape());
  EXPECT_THAT(listed[0].readers, ElementsAre("bob"));
  EXPECT_THAT(session_.published(), IsEmpty());
  EXPECT_TRUE(Fails(ErrorKind::name, "no array named \"x\"", [&] { session_.attach("x"); }));
}

TEST_P(Named, PublishingOverANameChangesOnlyTheSettingsThatAreGiven) {
  const auto published = [&](const PublishOptions& options) {
    session_.ones(2).publish("x", options);
    const NamedArray named = session_.published().at(0);
    return std::tuple(named.persisted, named.readers, named.writers);
  };
  const auto bob = ElementsAre("bob", "eve");
  const auto carol = ElementsAre("carol");
  PublishOptions added;
  added.readers.emplace_back("carol");

  EXPECT_THAT(published({}), FieldsAre(false, IsEmpty(), IsEmpty()));
  EXPECT_THAT(published({.persist = true, .readers = {"bob", "eve"}}),
              FieldsAre(true, bob, IsEmpty()));
  EXPECT_THAT(published({.writers = {"carol"}}), FieldsAre(true, bob, carol));
  EXPECT_THAT(published({}), FieldsAre(true, bob, carol));
  EXPECT_THAT(published({.writers = {}}), FieldsAre(true, bob, IsEmpty()));
  EXPECT_THAT(published(added), FieldsAre(true, carol, IsEmpty()));
  EXPECT_THAT(published({.persist = false, .readers = {}}), FieldsAre(false, IsEmpty(), IsEmpty()));
}

TEST_P(Named, ASaveIsOfOneVersionAndHoldsUpNoWriter) {
  constexpr int kElements = 7'000'001;  // More than three windows.
  const Array table = session_.arange(kElements, DType::int32);
  table.publish("table");
  const std::string pipe = daemon_.folder() + "/pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  std::vector<int32_t> saved(kElements);

  [[maybe_unused]] const auto saving = std::async(std::launch::async, [&] { save(pipe, table); });
  std::ifstream file(pipe);
  std::string header;
  std::getline(file, header);
  file.peek();
  (connect(address()).attach("table") += 1).wait();
  EXPECT_EQ(table.slice(-1).item<int32_t>(), kElements);
  file.read(reinterpret_cast<char*>(saved.data()), std::ssize(Bytes(saved)));

  EXPECT_TRUE(saved == Counting(kElements));
  EXPECT_EQ(file.get(), EOF);
}

TEST(Save, AViewWithoutRoomToBePackedIsSavedAlsoIfOthersCanWriteIt) {
  const harness::Daemon daemon({"--device-memory", "10MiB"});
  const Session session = connect(daemon.address());
  const Array row = session.arange(1000, DType::int32);
  const Array rows = row.broadcast_to({3000, 1000});
  const std::string path = daemon.folder() + "/rows.npy";

  save(path, rows);
  std::ifstream file(path);
  std::vector<int32_t> last(1000);
  file.seekg(-4000, std::ios::end).read(reinterpret_cast<char*>(last.data()), 4000);
  EXPECT_EQ(file.tellg(), 128 + rows.nbytes());
  EXPECT_EQ(last, Counting(1000));

  row.publish("row");
  save(path + ".npy", rows);
  EXPECT_EQ(std::ifstream(path + ".npy", std::ios::ate).tellg(), 128 + rows.nbytes());
}

TEST_P(Named, ASaveThatFailsHalfWayLeavesNothingBehind) {
  Array table = session_.arange(7'000'000, DType::int32);
  const std::string pipe = daemon_.folder() + "/pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const auto handler = std::signal(SIGPIPE, SIG_IGN);

  auto saving = std::async(std::launch::async, [&] { save(pipe, table); });
  std::ifstream(pipe).ignore(1 << 20);

  EXPECT_THROW(saving.get(), std::filesystem::filesystem_error);
  table = {};
  session_.synchronize();
  EXPECT_TRUE(Eventually([&] { return Stat("bytes_in_use") == 0; }));
  static_cast<void>(std::signal(SIGPIPE, handler));
}

TEST_P(Named, AWriteIsSeenByAReaderThatCannotWrite) {
  const Array written = session_.from_host(Counting(kLarge));
  written.publish("x");
  const Array read = connect(address()).attach("x", {.read_only = true});

  written += 1;
  written.wait();

  EXPECT_EQ(read.to_vector<int32_t>(), Counting(kLarge, 1));
  EXPECT_FALSE(read.is_writable());
  EXPECT_TRUE(Fails(ErrorKind::permission, "read-only", [&] { read.copy_from(0); }));
}

TEST_P(Named, ANameThatIsNotTextIsRefusedAndTheSessionGoesOn) {
  const Array array = session_.from_host(Counting(2));

  for (const char* name : {"\xff", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "a\xe2\x82"}) {
    EXPECT_TRUE(Fails(ErrorKind::value, "UTF-8", [&] { array.publish(name); }));
    EXPECT_TRUE(Fails(ErrorKind::value, "UTF-8", [&] { session_.attach("x", {.owner = name}); }));
  }

  array.publish("\u20ac");
  EXPECT_EQ(session_.attach("\u20ac").buffer(), array.buffer());
}

}  // namespace
}  // namespace arrayd::test
