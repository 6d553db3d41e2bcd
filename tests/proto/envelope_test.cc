#include "proto/codec/envelope.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "proto/codec/codec.h"

namespace arrayd::codec {
namespace {

constexpr std::array<uint64_t, 5> kNumbers = {0, 1, 128, uint64_t{1} << 40, UINT64_MAX};

// Every prefix, and every change of one byte.
std::vector<std::string> Damaged(const std::string& bytes) {
  std::vector<std::string> all;
  for (size_t at = 0; at < bytes.size(); ++at) {
    all.push_back(bytes.substr(0, at));
    for (int value = 0; value < 256; ++value)
      all.emplace_back(bytes)[at] = static_cast<char>(value);
  }
  return all;
}

std::string BatchOf(const BatchHeader& header) {
  v1::Batch operations;
  operations.add_operations()->add_release(1);
  operations.add_operations();
  const std::string rest =
      std::string(FinishedTransfer(300).bytes()) + operations.SerializeAsString();
  return std::string(BatchHead(header, rest.size()).bytes()) + rest;
}

std::string AnswerOf(const ProgressHeader& header, const model::Completion& completion) {
  return std::string(PlainAnswerHead(header, completion).bytes()) + completion.data;
}

v1::SessionResponse MessageOf(const ProgressHeader& header, const model::Completion& completion) {
  v1::SessionResponse response;
  response.mutable_progress()->set_acknowledged(header.acknowledged);
  response.mutable_progress()->set_number(header.number);
  Encode(completion, *response.mutable_progress()->add_completions());
  return response;
}

TEST(Envelope, ProtobufReadsABatchsHead) {
  for (const uint64_t number : kNumbers) {
    v1::SessionRequest request;
    ASSERT_TRUE(request.ParseFromString(BatchOf({number, number != 1, number / 2})));

    EXPECT_EQ(request.batch().sequence(), number);
    EXPECT_EQ(request.batch().acknowledge(), number != 1);
    EXPECT_EQ(request.batch().received(), number / 2);
    EXPECT_EQ(request.batch().finished_transfers_size(), 1);
    EXPECT_EQ(request.batch().operations_size(), 2);
  }
}

TEST(Envelope, ARequestParsedAroundItsOperationsIsWhatProtobufParses) {
  const google::protobuf::LogSilencer quiet;
  v1::SessionRequest request;
  std::vector<std::string_view> operations;
  int split = 0;

  for (const std::string& bytes : Damaged(BatchOf({300, true, 2}))) {
    bool parsed = ParseRequest(bytes, request, operations);
    for (const std::string_view operation : operations) {
      parsed &= request.mutable_batch()->add_operations()->ParseFromString(std::string(operation));
    }
    split += operations.empty() ? 0 : 1;

    v1::SessionRequest expected;
    ASSERT_EQ(parsed, expected.ParseFromString(bytes)) << testing::PrintToString(bytes);
    if (!parsed) continue;
    EXPECT_EQ(request.request_case(), expected.request_case());
    EXPECT_EQ(request.batch().SerializeAsString(), expected.batch().SerializeAsString());
  }

  EXPECT_GT(split, 0);
}

TEST(Envelope, ProtobufReadsAPlainAnswer) {
  for (const uint64_t number : kNumbers) {
    for (const size_t size : {0, 8, 127, 128, 20000}) {
      const model::Completion completion{.id = number, .data = std::string(size, 'x')};
      v1::SessionResponse response;

      ASSERT_TRUE(response.ParseFromString(AnswerOf({number / 2, number}, completion)));

      EXPECT_EQ(response.SerializeAsString(),
                MessageOf({number / 2, number}, completion).SerializeAsString());
    }
  }
}

TEST(Envelope, WhatPassesForAPlainAnswerIsWhatProtobufParses) {
  const google::protobuf::LogSilencer quiet;
  int plain = 0;

  for (const std::string& bytes : Damaged(AnswerOf({300, 2}, {.id = 70000, .data = "data"}))) {
    const std::optional<PlainAnswer> answer = ParsePlainAnswer(bytes);
    if (!answer) continue;
    ++plain;

    v1::SessionResponse expected;
    ASSERT_TRUE(expected.ParseFromString(bytes)) << testing::PrintToString(bytes);
    const model::Completion completion{.id = answer->id, .data = std::string(answer->data)};
    EXPECT_EQ(MessageOf(answer->header, completion).SerializeAsString(),
              expected.SerializeAsString());
  }

  EXPECT_GT(plain, 0);
}

TEST(Envelope, ACompletionWithAnythingBeyondDataIsNotPlain) {
  const std::vector<model::Completion> others = {
      {.status = absl::CancelledError()}, {.write_failed = true}, {.elapsed_nanoseconds = 1},
      {.stats = {{"handles", 0}}},        {.address = 1},         {.shared_bytes = 1},
      {.named = {model::NamedArray{}}}};

  // A new field needs a place in IsPlain.
  EXPECT_EQ(std::ssize(others) + 2, v1::Completion::descriptor()->field_count());
  for (const model::Completion& completion : others) EXPECT_FALSE(IsPlain(completion));
  EXPECT_TRUE(IsPlain({.id = 1, .data = "data"}));
}

}  // namespace
}  // namespace arrayd::codec
