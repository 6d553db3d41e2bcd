#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "tests/client/fixture.h"

namespace arrayd::test {
namespace {

using testing::ElementsAre;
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
