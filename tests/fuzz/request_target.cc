// The input is a SessionRequest as it arrives. The direct decoder must read it as protobuf does.
#include <string>
#include <vector>

#include "proto/codec/codec.h"
#include "proto/codec/direct.h"
#include "proto/codec/envelope.h"
#include "tests/fuzz/target.h"

namespace arrayd::fuzz {
namespace {

std::string Encoded(const model::Operation& operation) {
  v1::Operation wire;
  codec::Encode(operation, wire);
  return wire.SerializeAsString();
}

bool DecodesDirectly(std::string_view bytes) {
  model::Operation direct;
  if (!codec::DecodeDirectly(bytes, direct)) return false;
  v1::Operation wire;
  Require(wire.ParseFromString(std::string(bytes)), "protobuf parses what is decoded directly");
  model::Operation parsed;
  Must(codec::Decode(wire, parsed));
  Require(Encoded(direct) == Encoded(parsed), "both ways give the same operation");
  return true;
}

}  // namespace

bool Try(std::string_view input) {
  const google::protobuf::LogSilencer quiet;
  v1::SessionRequest request;
  std::vector<std::string_view> operations;
  if (!codec::ParseRequest(input, request, operations)) return false;
  bool all_direct = !operations.empty();
  for (const std::string_view operation : operations) all_direct &= DecodesDirectly(operation);

  v1::SessionRequest whole;
  if (whole.ParseFromString(std::string(input))) {
    Require(whole.batch().sequence() == request.batch().sequence() &&
                whole.batch().operations_size() ==
                    request.batch().operations_size() + std::ssize(operations),
            "both ways give the same batch");
  }
  return all_direct;
}

}  // namespace arrayd::fuzz
