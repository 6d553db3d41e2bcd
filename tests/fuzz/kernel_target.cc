// The input is a KernelFunction, serialized or in protobuf's text format. What the verifier accepts
// is run, and compared with the reference.
#include <google/protobuf/stubs/logging.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <functional>
#include <random>

#include "arrayd/v1/kernel.pb.h"
#include "kernels/cpu/cpu_device.h"
#include "proto/codec/function.h"
#include "proto/ir/straight.h"
#include "proto/model/error.h"
#include "tests/functions/random_function.h"
#include "tests/functions/trial.h"
#include "tests/fuzz/target.h"

namespace arrayd::fuzz {
namespace {

absl::StatusOr<ir::Function> Read(std::string_view text) {
  const google::protobuf::LogSilencer silence;
  v1::KernelFunction wire;
  if (google::protobuf::TextFormat::ParseFromString(std::string(text), &wire)) {
    return codec::DecodeFunction(wire.SerializeAsString());
  }
  return codec::DecodeFunction(text);
}

void RunAndCompare(const std::shared_ptr<const ir::Verified>& function, uint64_t seed) {
  static const std::unique_ptr<kernels::Device> device = Must(kernels::cpu::Open({.threads = 2}));
  kernels::FunctionTrial trial(function, {3, 1 + static_cast<int64_t>(seed % 30)}, seed);
  trial.most_steps = 3000;
  const std::string differences = trial.Check(trial.Run(*device));
  Require(differences.empty(), differences);
}

}  // namespace

bool Try(std::string_view input) {
  absl::StatusOr<ir::Function> function = Read(input);
  const auto verified = function.ok() ? ir::Verify(*std::move(function)) : function.status();
  if (!verified.ok()) {
    Require(model::KindOf(verified.status()) == model::ErrorKind::kValue,
            "a refusal is a value error");
    return false;
  }
  const std::string again = codec::EncodeFunction((*verified)->function());
  Require(Must(ir::Verify(Must(codec::DecodeFunction(again))))->key() == (*verified)->key(),
          "a function that is written again is the same");
  if (const std::optional<ir::Function> straight = ir::Straighten(**verified)) {
    Require(std::ranges::all_of(straight->statements, &ir::Statement::assigns), "it is straight");
  }
  RunAndCompare(*verified, std::hash<std::string_view>()(input));
  return true;
}

// Changed bytes reach only the decoder, so most changes are to the function's parts.
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  std::mt19937_64 random(seed);
  absl::StatusOr<ir::Function> function = Read({reinterpret_cast<const char*>(data), size});
  if (random() % 16 == 0) return LLVMFuzzerMutate(data, size, room);
  if (!function.ok() || random() % 64 == 0) {
    function = ir::RandomFunction(random(), {.statements = 20,
                                             .loops_and_gathers = random() % 4 != 0,
                                             .inexact_ops = random() % 2 == 0,
                                             .faults = random() % 2 == 0});
  }
  ir::Mutate(*function, random());
  const std::string bytes = codec::EncodeFunction(*function);
  if (bytes.size() > room) return size;
  std::ranges::copy(bytes, data);
  return bytes.size();
}

}  // namespace arrayd::fuzz
