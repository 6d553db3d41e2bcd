#include "proto/codec/codec.h"

#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <set>
#include <string>

#include "absl/strings/ascii.h"
#include "proto/codec/grpc_status.h"
#include "proto/model/protocol.h"
#include "tests/proto/failure.h"

namespace arrayd::codec {
namespace {

namespace action = model::action;
using model::ErrorKind;
using model::Fails;

v1::Operation Parse(const std::string& text) {
  v1::Operation wire;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &wire)) << text;
  return wire;
}

absl::Status Check(const v1::Operation& wire) {
  model::Operation operation;
  return Decode(wire, operation);
}

// An enum's names in order of number, as the model spells them. The first, "unspecified", is left
// out.
std::vector<std::string> Names(const google::protobuf::EnumDescriptor* type, size_t prefix) {
  std::vector<std::string> names;
  for (int number = 1; number < type->value_count(); ++number) {
    const auto* value = type->FindValueByNumber(number);
    names.push_back(value ? absl::AsciiStrToLower(value->name().substr(prefix)) : "");
  }
  return names;
}

TEST(WireEnums, AgreeWithTheModelsTables) {
  std::vector<std::string> dtypes(model::kDTypes.size());
  for (const auto& info : model::kDTypes) dtypes.at(static_cast<int>(info.dtype) - 1) = info.name;
  std::vector<std::string> ops(model::kOps.size());
  for (const auto& info : model::kOps) ops.at(static_cast<int>(info.op) - 1) = Info(info.op).name;

  EXPECT_EQ(Names(v1::DType_descriptor(), sizeof "DTYPE"), dtypes);
  EXPECT_EQ(Names(v1::Op_descriptor(), sizeof "OP"), ops);
  EXPECT_EQ(Names(v1::ReduceOp_descriptor(), sizeof "REDUCE_OP"),
            std::vector<std::string>(model::kReduceOpNames.begin(), model::kReduceOpNames.end()));
}

template <class Enum>
std::vector<std::string> ByNumber(std::initializer_list<std::pair<Enum, const char*>> values) {
  std::vector<std::string> names(values.size());
  for (const auto& [value, name] : values) names.at(static_cast<int>(value) - 1) = name;
  return names;
}

TEST(WireEnums, AgreeWithTheModelsEnumerators) {
  using enum ErrorKind;
  using model::Order;
  EXPECT_EQ(Names(v1::Order_descriptor(), sizeof "ORDER"),
            ByNumber<Order>({{Order::kC, "c"},
                             {Order::kFortran, "fortran"},
                             {Order::kKeep, "keep"},
                             {Order::kAny, "any"}}));
  EXPECT_EQ(Names(v1::ErrorKind_descriptor(), sizeof "ERROR_KIND"),
            ByNumber<ErrorKind>({{kValue, "value"},
                                 {kType, "type"},
                                 {kIndex, "index"},
                                 {kAxis, "axis"},
                                 {kOverflow, "overflow"},
                                 {kMemory, "memory"},
                                 {kConnection, "connection"},
                                 {kPermission, "permission"},
                                 {kTimeout, "timeout"},
                                 {kDevice, "device"},
                                 {kInternal, "internal"},
                                 {kUnsupported, "unsupported"},
                                 {kCancelled, "cancelled"},
                                 {kName, "name"},
                                 {kStorage, "storage"},
                                 {kLinAlg, "linalg"}}));
}

TEST(Codec, EveryActionSurvivesARoundTripThroughOneReusedOperation) {
  const std::string unary = "results: 2 operands { handle: 1 } ";
  const std::pair<const char*, std::string> cases[] = {
      {"where",
       "elementwise: OP_WHERE stream: 9 release: [3, 4] operands { bool_value: false } "
       "operands { complex_value { real: 1 imag: -2 } dtype: DTYPE_COMPLEX64 } "
       "operands { float_value: 2.5 } out { handle: 1 layout { dtype: DTYPE_INT8 "
       "shape: [2, 3] strides: [-3, 1] offset: 3 } }"},
      {"release", "release: 5"},
      {"copy", unary + "copy { dtype: DTYPE_BOOL order: ORDER_ANY }"},
      {"copy", "copy { order: ORDER_KEEP } operands { int_value: 0 } out { handle: 1 }"},
      {"var", unary + "reduce { op: REDUCE_OP_VAR axes { axes: [0, -1] } keepdims: true "
                      "dtype: DTYPE_FLOAT32 ddof: 1.5 }"},
      {"sum", unary + "reduce { op: REDUCE_OP_SUM axes {} }"},
      {"sum", unary + "reduce { op: REDUCE_OP_SUM }"},
      {"fill",
       "results: 1 fill { array { dtype: DTYPE_INT8 shape: [2, 0] order: ORDER_FORTRAN } }"},
      {"range",
       "results: 1 range { dtype: DTYPE_INT64 count: 7 } operands { int_value: -1 } "
       "operands { uint_value: 18446744073709551615 }"},
      {"reshape", unary + "reshape { shape: [-1, 2] order: ORDER_FORTRAN }"},
      {"transpose", unary + "transpose { axes { axes: [1, 0] } }"},
      {"transpose", unary + "transpose {}"},
      {"slice", unary + "slice { indices { at: 0 } indices { slice { start: 0 stop: -1 step: 0 } } "
                        "indices { slice {} } indices { new_axis {} } indices { ellipsis {} } }"},
      {"upload", "results: 1 upload { array { dtype: DTYPE_INT16 order: ORDER_C } data: 'ab' }"},
      {"upload", "results: 1 upload { array { dtype: DTYPE_INT8 order: ORDER_C } transfer: 4 }"},
      {"download",
       "operands { handle: 1 } completion: 3 download { order: ORDER_FORTRAN transfer: 2 }"},
      {"wait",
       "wait {} completion: 1 operands: [{ handle: 1 }, { handle: 2 }, { handle: 3 }, { handle: 4 "
       "}]"},
      {"open_stream", "open_stream {} results: 1"},
      {"record_event", "record_event {} results: 1 completion: 2"},
      {"await_event", "await_event { event: 6 } stream: 2"},
      {"elapsed", "elapsed { start: 1 end: 2 } completion: 1"},
      {"stats", "stats {} completion: 1 pool: 4"},
      {"take", "results: 3 operands { handle: 1 } operands { handle: 2 } take {}"},
      {"put", "operands { int_value: 7 } operands { handle: 2 } out { handle: 1 } put {}"},
      {"accumulate",
       "results: 2 operands { handle: 1 } accumulate { op: REDUCE_OP_MAX axis: -1 dtype: "
       "DTYPE_INT8 }"},
      {"nonzero", "results: 2 operands { handle: 1 } nonzero { count: 5 }"},
      {"compress", "results: 3 operands: [{ handle: 1 }, { handle: 2 }] compress { count: 5 }"},
      {"matmul", "results: 3 operands { handle: 1 } operands { handle: 2 } matmul {}"},
      {"sort", "results: 2 operands { handle: 1 } sort { axis: -2 descending: true }"},
      {"argsort", "results: 2 operands { handle: 1 } sort { positions: true }"},
      {"searchsorted",
       "results: 3 operands: [{ handle: 1 }, { handle: 2 }] search { right: true }"},
      {"bincount", "results: 3 operands: [{ handle: 1 }, { handle: 2 }] bincount { bins: 9 }"},
      {"histogram", "results: 3 operands: [{ handle: 1 }, { handle: 2 }] histogram {}"},
      {"masked sum", "results: 2 operands { handle: 1 } masked_sum {}"},
      {"argpartition",
       "results: 3 operands: [{ handle: 1 }, { handle: 2 }] "
       "select { partitions: true positions: true }"},
      {"top_k", "results: 2 operands { handle: 1 } top_k { count: 5 smallest: true }"},
      {"irfftn",
       "results: 2 operands { handle: 1 } fourier { transform: TRANSFORM_REAL_INVERSE "
       "axes: [0, -1] scaling: SCALING_BY_COUNT real_length: 6 }"},
      {"svd",
       "results: [2, 3, 4] operands { handle: 1 } factorize { kind: KIND_SVD vectors: true }"},
      {"at",
       "operands { int_value: 7 } operands { handle: 2 } out { handle: 1 } combine { op: OP_ADD }"},
      {"reduceat",
       "results: 3 operands: [{ handle: 1 }, { handle: 2 }] "
       "reduce_segments { op: OP_MAXIMUM axis: -1 }"},
      {"kernel", "results: [2, 3] operands { handle: 1 } call_kernel { function: 'bytes' }"},
      {"profile", "completion: 1 site: 7 profile { command: NEXT_PAGE }"},
      {"open_pool", "results: 1 open_pool { name: 'scratch' limit_bytes: 0 }"},
      {"address", "operands { handle: 1 } address {} completion: 1"},
      {"map", "operands { handle: 1 } map { transfer: 3 } completion: 1"},
      {"copy", "results: 2 operands { handle: 1 } copy { order: ORDER_C } device: 0"},
      {"publish",
       "operands { handle: 1 } completion: 1 "
       "publish { name: 'x' persist: true readers: ['a', '*'] writers: 'b' }"},
      {"attach", "results: 1 completion: 1 attach { name: 'x' owner: 'a' read_only: true }"},
      {"unpublish", "completion: 1 unpublish { name: 'x' }"},
      {"list_names", "completion: 1 list_names { after_owner: 'a' after_name: 'x' }"},
  };
  model::Operation operation;
  std::set<int> actions;
  for (const auto& [name, text] : cases) {
    const v1::Operation wire = Parse(text);
    actions.insert(wire.action_case());

    ASSERT_EQ(Decode(wire, operation), absl::OkStatus()) << text;
    v1::Operation again;
    Encode(operation, again);

    EXPECT_EQ(again.ShortDebugString(), wire.ShortDebugString());
    EXPECT_EQ(model::Name(operation.action), name);
  }
  EXPECT_EQ(actions.size(), std::variant_size_v<model::Action>);
  EXPECT_EQ(actions.size(), v1::Operation::descriptor()->oneof_decl(0)->field_count() + 1);
}

TEST(Codec, UnsetOrdersTakeTheirFieldsDefaults) {
  model::Operation operation;
  ASSERT_TRUE(Decode(Parse("results: 2 operands { handle: 1 } copy {}"), operation).ok());
  EXPECT_EQ(std::get<action::Copy>(operation.action).order, model::Order::kKeep);
  ASSERT_TRUE(Decode(Parse("results: 2 operands { handle: 1 } reshape {}"), operation).ok());
  EXPECT_EQ(std::get<action::Reshape>(operation.action).order, model::Order::kC);
}

TEST(Codec, EachRefusalNamesItsCause) {
  const std::string unary = "results: 2 operands { handle: 1 } ";
  const std::string abs = "results: 2 elementwise: OP_ABS ";
  const std::pair<std::string, const char*> cases[] = {
      {"elementwise: 99", "unknown elementwise op 99"},
      {"elementwise: 257", "unknown elementwise op 257"},
      {"elementwise: 0", "elementwise op is required"},
      {unary + "reduce { op: -1 }", "unknown reduce op -1"},
      {unary + "reduce { op: REDUCE_OP_SUM dtype: 16 }", "sum: unknown dtype 16"},
      {unary + "copy { order: 5 }", "copy: unknown order 5"},
      {unary + "reshape { order: ORDER_KEEP }", "not ORDER_KEEP"},
      {unary + "slice { indices { at: 0 } indices {} }", "index 1 is not"},
      {"fill {}", "fill: the dtype is required"},
      {"fill { array { dtype: DTYPE_INT8 order: ORDER_ANY } }", "C or FORTRAN"},
      {"fill { array { dtype: DTYPE_INT8 shape: [4294967296, 4294967296] } }", "overflows"},
      {"range { dtype: DTYPE_INT8 count: -1 }", "negative"},
      {"download { order: ORDER_KEEP }", "C or FORTRAN"},
      {"upload { array { dtype: DTYPE_INT16 shape: 2 } data: 'abc' }",
       "takes 4 bytes, but the data has 3"},
      {"upload { array { dtype: DTYPE_INT8 } data: 'a' transfer: 1 }", "both"},
      {abs + "operands {}", "abs: operand 0: has neither"},
      {abs + "operands { int_value: 1 layout {} }", "a layout goes with a handle"},
      {abs + "operands { int_value: 1 dtype: 99 }", "unknown dtype 99"},
      {abs + "operands { handle: 1 dtype: DTYPE_INT8 }", "a dtype goes with a scalar"},
      {abs + "operands { handle: 1 layout {} }", "dtype is required"},
      {abs + "operands { handle: 1 layout { dtype: DTYPE_INT8 shape: 1 } }",
       "1 extents but 0 strides"},
      {abs + "operands { handle: 1 layout { dtype: DTYPE_INT8 shape: -1 strides: 1 } }",
       "negative"},
      {abs + "operands { handle: 1 } out { int_value: 1 }", "out: must be an array"},
      {abs + "operands { handle: 1 } out { handle: 1 }", "makes 0 when it writes to `out`"},
      {unary + "elementwise: OP_ADD", "add: got 1 operands, but takes 2"},
      {unary + "results: 3 transpose {}", "got 2 result handles, but makes 1"},
      {unary + "transpose {} out { handle: 1 }", "takes no `out`"},
      {unary + "transpose {} completion: 4", "takes no completion id"},
      {unary + "fill { array { dtype: DTYPE_INT8 } }", "must be a scalar"},
      {"results: 2 copy {} operands { int_value: 1 }", "must be an array"},
      {"wait {} completion: 1 operands: [{ handle: 1 }, { bool_value: true }]",
       "operand 1 must be"},
      {"wait {}", "needs a nonzero completion id"},
      {unary + "sort {} out { handle: 1 }", "sort: takes no `out`"},
      {unary + "search {}", "searchsorted: got 1 operands, but takes 2"},
      {unary + "search {} operands { int_value: 1 }", "operand 1 must be an array"},
      {"results: 2 bincount {}", "bincount: got 0 operands, but takes at least 1"},
      {unary + "bincount {} operands: [{ handle: 1 }, { handle: 1 }]", "takes at most 2"},
      {"publish {}", "publish: an array's name has 1 to 1024 bytes, not 0"},
      {"publish { name: 'x' writers: '' }", "a tenant's name has 1 to"},
      {"publish { name: 'x' } completion: 1", "got 0 operands"},
      {"attach { name: '" + std::string(1025, 'x') + "' }", "not 1025"},
      {"attach { name: 'x' } results: 1", "needs a nonzero completion id"},
      {"unpublish {}", "unpublish: an array's name"},
      {"results: 1", "release: got 1 result handles"},
  };
  for (const auto& [text, cause] : cases) {
    EXPECT_TRUE(Fails(Check(Parse(text)), ErrorKind::kValue, cause)) << text;
  }
}

TEST(Codec, InlineDataMayReachTheLimitButNotPassIt) {
  v1::Operation wire = Parse("results: 1 upload { array { dtype: DTYPE_INT8 shape: 0 } }");
  const auto check_size = [&](int64_t bytes) {
    wire.mutable_upload()->mutable_array()->set_shape(0, bytes);
    wire.mutable_upload()->mutable_data()->resize(bytes);
    return Check(wire);
  };
  EXPECT_TRUE(check_size(model::kMaxInlineBytes).ok());
  EXPECT_TRUE(Fails(check_size(model::kMaxInlineBytes + 1), ErrorKind::kValue, "use a transfer"));
}

TEST(Codec, ActionOfALaterVersionIsUnimplementedAndKeepsItsEnvelope) {
  const std::string empty_field_100("\xa2\x06\x00", 3);
  v1::Operation wire = Parse("results: 7 release: 3 stream: 2 completion: 5");
  ASSERT_TRUE(wire.MergeFromString(empty_field_100));

  model::Operation operation;
  const absl::Status status = Decode(wire, operation);

  EXPECT_EQ(status.code(), absl::StatusCode::kUnimplemented);
  EXPECT_TRUE(Fails(status, ErrorKind::kValue, "field 100"));
  EXPECT_EQ(operation.results.at(0), 7);
  EXPECT_EQ(operation.release.at(0), 3);
  EXPECT_EQ(operation.stream, 2);
  EXPECT_EQ(operation.completion, 5);
}

TEST(Codec, CompletionSurvivesARoundTrip) {
  const model::Completion sent{
      4, model::Error(ErrorKind::kAxis, "why"), true, "ab", 9, {{"handles", 2}}};

  v1::Completion wire;
  Encode(sent, wire);
  const model::Completion received = Decode(std::move(wire));

  EXPECT_EQ(std::tie(received.id, received.status, received.data, received.elapsed_nanoseconds,
                     received.stats),
            std::tie(sent.id, sent.status, sent.data, sent.elapsed_nanoseconds, sent.stats));
}

TEST(Codec, NamedArraysSurviveARoundTripUnlessTheyReachPastTheirBuffer) {
  v1::Completion wire;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
      "named { name: 'x' owner: 'a' buffer_bytes: 8 device: 1 writable: true persisted: true "
      "readers: 'b' writers: 'c' layout { dtype: DTYPE_INT16 shape: 2 strides: -4 offset: 6 } }",
      &wire));

  v1::Completion again;
  Encode(Decode(v1::Completion(wire)), again);
  EXPECT_EQ(again.ShortDebugString(), wire.ShortDebugString());

  wire.mutable_named(0)->set_buffer_bytes(7);
  EXPECT_FALSE(Decode(std::move(wire)).status.ok());
}

TEST(Codec, ErrorOfUnknownCodeAndKindIsStillAFailure) {
  v1::Error wire;
  wire.set_kind(static_cast<v1::ErrorKind>(99));
  wire.set_message("why");

  EXPECT_TRUE(Fails(Decode(wire), ErrorKind::kInternal, "why"));
}

TEST(GrpcStatus, CarriesCodeKindAndMessage) {
  const absl::Status sent = model::InContext("add", model::Error(ErrorKind::kOverflow, "why"));

  EXPECT_EQ(ToGrpc(sent).error_code(), grpc::StatusCode::INVALID_ARGUMENT);
  EXPECT_TRUE(Fails(FromGrpc(ToGrpc(sent)), ErrorKind::kOverflow, "add: why"));
  EXPECT_TRUE(FromGrpc(ToGrpc(absl::OkStatus())).ok());
}

TEST(GrpcStatus, WithoutOurDetailsTheKindFollowsTheCode) {
  const grpc::Status status(grpc::StatusCode::UNAVAILABLE, "refused", "not a message");

  EXPECT_TRUE(Fails(FromGrpc(status), ErrorKind::kConnection, "refused"));
}

TEST(GrpcStatus, LongMessageIsCutBetweenCharacters) {
  std::string euros;
  for (int i = 0; i < 10'000; ++i) euros += "\u20ac";

  const grpc::Status status = ToGrpc(model::Error(ErrorKind::kDevice, euros));

  EXPECT_LT(status.error_details().size(), 4096);
  EXPECT_TRUE(Fails(FromGrpc(status), ErrorKind::kDevice, "\u20ac..."));
}

}  // namespace
}  // namespace arrayd::codec
