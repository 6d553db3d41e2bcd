#include "proto/codec/direct.h"

#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "proto/codec/codec.h"

namespace arrayd::codec {
namespace {

const std::vector<std::string>& CommonOperations() {
  static const std::vector<std::string> texts = {
      "release: [5, 300, 18446744073709551615]",
      "elementwise: OP_ADD results: 70000 operands { handle: 1 } operands { float_value: -0.0 }",
      "elementwise: OP_NEGATIVE results: 2 operands { handle: 1 } stream: 9 device: 0 release: 1",
      ("elementwise: OP_WHERE operands { handle: 4 layout { dtype: DTYPE_BOOL } } "
       "operands { int_value: -9223372036854775808 dtype: DTYPE_INT64 } operands { int_value: 0 } "
       "out { handle: 1 layout { dtype: DTYPE_INT8 shape: [2, 300] strides: [-300, 1] "
       "offset: 300 } }"),
      "copy { dtype: DTYPE_COMPLEX128 order: ORDER_ANY } results: 2 operands { handle: 1 }",
      "copy { order: ORDER_KEEP } operands { float_value: 2.5 } out { handle: 1 } device: 3",
      ("range { dtype: DTYPE_INT64 count: 300 } results: 2 operands { int_value: -1 } "
       "operands { int_value: 4 }"),
      "copy {} operands { bool_value: true dtype: DTYPE_BOOL } out { handle: 1 } fills: true",
      "results: 2 elementwise: OP_ABS operands { handle: 1 } site: 300",
      ("elementwise: OP_ADD results: 2 operands { uint_value: 18446744073709551615 } "
       "operands { complex_value { real: 1.5 imag: -2 } }"),
      ("copy {} results: 2 operands { handle: 1 layout { dtype: DTYPE_INT8 "
       "shape: [1, 2, 1, 2, 3] strides: [12, 6, 6, 3, 1] } }"),
      "matmul {} results: 2 operands { handle: 1 } operands { handle: 1 }",
      "take {} results: 3 operands { handle: 1 } operands { handle: 2 }",
      "put {} operands { int_value: 1 } operands { handle: 2 } out { handle: 1 }",
      ("reduce { op: REDUCE_OP_VAR axes { axes: [0, -1] } keepdims: true dtype: DTYPE_FLOAT32 "
       "ddof: 1 } results: 2 operands { handle: 1 }"),
      "reduce { op: REDUCE_OP_SUM axes {} } results: 2 operands { handle: 1 }",
      "fill { array { dtype: DTYPE_INT8 shape: [2, 300] order: ORDER_FORTRAN } } results: 2",
      "upload { array { dtype: DTYPE_INT16 shape: 2 } data: 'abcd' } results: 2 release: 1",
      "download { order: ORDER_FORTRAN peek: true } operands { handle: 1 } completion: 300",
      "wait {} operands { handle: 1 } completion: 1",
  };
  return texts;
}

model::Operation FromText(const std::string& text) {
  static v1::Operation wire;  // An upload's data stays in it.
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &wire)) << text;
  model::Operation operation;
  EXPECT_TRUE(Decode(wire, operation).ok()) << text;
  return operation;
}

std::string Canonical(const model::Operation& operation) {
  v1::Operation wire;
  Encode(operation, wire);
  return wire.SerializeAsString();
}

// Whether the direct decoder takes `bytes`. If so, protobuf must agree with it.
bool TakesDirectly(const std::string& bytes, model::Operation& direct) {
  if (!DecodeDirectly(bytes, direct)) return false;
  v1::Operation wire;
  model::Operation general;
  EXPECT_TRUE(wire.ParseFromString(bytes) && Decode(wire, general).ok() &&
              Canonical(direct) == Canonical(general))
      << testing::PrintToString(bytes);
  return true;
}

// `bytes` with each of its bytes changed to each value, cut short, and with its tail repeated.
std::vector<std::string> Damaged(const std::string& bytes) {
  std::vector<std::string> all;
  for (size_t at = 0; at < bytes.size(); ++at) {
    all.push_back(bytes.substr(0, at));
    all.push_back(bytes + bytes.substr(at));
    for (int value = 0; value < 256; ++value)
      all.emplace_back(bytes)[at] = static_cast<char>(value);
  }
  return all;
}

TEST(DirectCodec, CommonOperationsSurviveARoundTripThroughOneReusedOperation) {
  model::Operation decoded;
  for (const std::string& text : CommonOperations()) {
    const model::Operation operation = FromText(text);
    std::string bytes;

    ASSERT_TRUE(EncodeDirectly(operation, bytes)) << text;

    ASSERT_TRUE(TakesDirectly(bytes, decoded)) << text;
    EXPECT_EQ(Canonical(decoded), Canonical(operation)) << text;
  }
}

TEST(DirectCodec, TakesDamagedBytesOnlyIfProtobufAgrees) {
  model::Operation decoded;
  for (const std::string& text : CommonOperations()) {
    std::string bytes;
    ASSERT_TRUE(EncodeDirectly(FromText(text), bytes));
    int refused = 0;

    for (const std::string& damaged : Damaged(bytes)) {
      refused += TakesDirectly(damaged, decoded) ? 0 : 1;
    }

    EXPECT_GT(refused, 0) << text;
  }
}

TEST(DirectCodec, EncodesTheLongestLayouts) {
  for (const int rank : {4, 5, model::kMaxRank}) {
    model::Operation operation =
        FromText("copy { order: ORDER_C } results: 2 operands { handle: 1 }");
    operation.operands[0] =
        model::ArrayOperand{UINT64_MAX, model::Layout{.shape = model::Dims(rank, INT64_MAX),
                                                      .strides = model::Dims(rank, INT64_MIN),
                                                      .offset = INT64_MAX}};
    std::string bytes;
    v1::Operation wire;

    ASSERT_TRUE(EncodeDirectly(operation, bytes) && wire.ParseFromString(bytes));

    EXPECT_EQ(wire.SerializeAsString(), Canonical(operation));
  }
}

TEST(DirectCodec, WritesNothingOfWhatItCannotEncode) {
  for (const model::Operation& operation : {
           FromText("copy {} results: 2 operands { handle: 1 } pool: 3"),
           FromText("download { transfer: 1 } operands { handle: 1 } completion: 1"),
           FromText("wait { writes_only: true } completion: 1"),
           FromText("nonzero {} results: 2 operands { handle: 1 }"),
       }) {
    std::string bytes;
    EXPECT_FALSE(EncodeDirectly(operation, bytes));
    EXPECT_EQ(bytes, "");
  }
}

}  // namespace
}  // namespace arrayd::codec
