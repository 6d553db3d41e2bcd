#include "proto/model/address.h"

#include <gtest/gtest.h>

#include <string>

#include "tests/proto/failure.h"

namespace arrayd::model {
namespace {

using enum ErrorKind;

TEST(Address, ReadsEachFormAndWritesItBack) {
  const std::pair<const char*, Address> cases[] = {
      {"unix:run/a.sock", {.socket_path = "run/a.sock"}},
      {"unix:/run/a:1", {.socket_path = "/run/a:1"}},
      {"gpu-box:7420", {.host = "gpu-box", .port = 7420}},
      {"127.0.0.1:0", {.host = "127.0.0.1", .port = 0}},
      {"[::1]:65535", {.host = "::1", .port = 65535}},
  };
  for (const auto& [text, address] : cases) {
    EXPECT_EQ(ParseAddress(text).value(), address) << text;
    EXPECT_EQ(ToString(address), text);
  }
  EXPECT_EQ(ParseAddress("unix:///run/a.sock").value().socket_path, "/run/a.sock");
}

TEST(Address, PathAndItsTerminatorMustFit108Bytes) {
  EXPECT_TRUE(ParseAddress("unix:" + std::string(107, 'a')).ok());
  EXPECT_TRUE(Fails(ParseAddress("unix:" + std::string(108, 'a')), kValue, "must fit in 108"));
}

TEST(Address, RefusalsNameTheRule) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "unix:PATH or HOST:PORT"},
      {"/run/a.sock", "address \"/run/a.sock\": expected unix:PATH"},
      {"[::1]", "HOST:PORT"},
      {"unix:", "path must follow"},
      {"unix://relative", "absolute"},
      {":80", "host"},
      {"http://box:80", "host"},
      {"::1:80", "needs brackets"},
      {"[box]:80", "IPv6"},
      {"box:", "port"},
      {"box:65536", "port"},
      {"box:-1", "port"},
      {"box:80x", "port"},
  };
  for (const auto& [text, rule] : cases) EXPECT_TRUE(Fails(ParseAddress(text), kValue, rule));
  EXPECT_TRUE(Fails(ParseAddress(std::string("unix:a\0b", 8)), kValue, "NUL"));
}

TEST(Address, OnlySocketsAndLoopbackHostsAreLocal) {
  for (const char* text :
       {"unix:a", "LocalHost:1", "127.8.9.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"}) {
    EXPECT_TRUE(IsLoopback(ParseAddress(text).value())) << text;
  }
  for (const char* text : {"0.0.0.0:1", "[::]:1", "127.example:1", "[::ffff:192.0.2.1]:1"}) {
    EXPECT_FALSE(IsLoopback(ParseAddress(text).value())) << text;
  }
}

}  // namespace
}  // namespace arrayd::model
