#include "proto/codec/signature.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <variant>

#include "proto/ir/function.h"
#include "proto/model/error.h"

namespace arrayd::codec {
namespace {

namespace action = model::action;

enum class Operands : uint8_t { kArrays, kScalars, kEither, kArraysAfterFirst };
enum class Need : uint8_t { kRefused, kOptional, kRequired };

struct Signature {
  size_t min_operands = 0;
  size_t max_operands = 0;
  Operands operands = Operands::kArrays;
  size_t results = 0;
  Need out = Need::kRefused;  // In place of the result.
  Need completion = Need::kRefused;
};

struct SignatureOf {
  static constexpr Signature kArrayToArray{.min_operands = 1, .max_operands = 1, .results = 1};

  bool has_out;
  size_t results_given;

  template <model::IsRoutine Routine>
  Signature operator()(const Routine& routine) const {
    model::Arity arity = Routine::kArity;
    if constexpr (requires { routine.arity(); }) arity = routine.arity();
    return {arity.least_operands, arity.most_operands, Operands::kArrays, arity.results};
  }
  Signature operator()(action::Release) const { return {}; }
  Signature operator()(action::Elementwise elementwise) const {
    const auto arity = static_cast<size_t>(model::Info(elementwise.op).arity);
    return {arity, arity, Operands::kEither, 1, Need::kOptional};
  }
  Signature operator()(const action::Copy&) const {
    return {1, 1, has_out ? Operands::kEither : Operands::kArrays, 1, Need::kOptional};
  }
  Signature operator()(const action::Reduce&) const { return kArrayToArray; }
  Signature operator()(const action::Fill&) const { return {0, 1, Operands::kScalars, 1}; }
  Signature operator()(const action::Range&) const { return {2, 2, Operands::kScalars, 1}; }
  Signature operator()(const action::Reshape&) const { return kArrayToArray; }
  Signature operator()(const action::Transpose&) const { return kArrayToArray; }
  Signature operator()(const action::Subscript&) const { return kArrayToArray; }
  Signature operator()(const action::Upload&) const { return {.results = 1}; }
  Signature operator()(const action::Download&) const {
    return {.min_operands = 1, .max_operands = 1, .completion = Need::kRequired};
  }
  Signature operator()(action::Wait wait) const {
    return {.max_operands = wait.writes_only ? 0 : std::numeric_limits<size_t>::max(),
            .completion = Need::kRequired};
  }
  Signature operator()(action::OpenStream) const { return {.results = 1}; }
  Signature operator()(action::RecordEvent) const {
    return {.results = 1, .completion = Need::kOptional};
  }
  Signature operator()(action::AwaitEvent) const { return {}; }
  Signature operator()(action::Elapsed) const { return {.completion = Need::kRequired}; }
  Signature operator()(action::Stats) const { return {.completion = Need::kRequired}; }
  Signature operator()(action::Take) const {
    return {2, 1 + model::kMaxRank, Operands::kArrays, 1};
  }
  Signature operator()(action::Put) const {
    return {2, 1 + model::kMaxRank, Operands::kArraysAfterFirst, 0, Need::kRequired};
  }
  Signature operator()(action::Combine) const { return (*this)(action::Put{}); }
  Signature operator()(const action::OpenPool&) const { return {.results = 1}; }
  Signature operator()(action::Map) const {
    return {.min_operands = 1, .max_operands = 1, .completion = Need::kRequired};
  }
  Signature operator()(const action::Publish&) const {
    return {.min_operands = 1, .max_operands = 1, .completion = Need::kRequired};
  }
  Signature operator()(const action::Attach&) const {
    return {.results = 1, .completion = Need::kRequired};
  }
  Signature operator()(const action::Unpublish&) const { return {.completion = Need::kRequired}; }
  Signature operator()(const action::ListNames&) const { return {.completion = Need::kRequired}; }
  // Only its function knows how many operands and results it has.
  Signature operator()(action::CallKernel) const {
    return {0, ir::kMaxParameters, Operands::kEither,
            std::clamp<size_t>(results_given, 1, ir::kMaxResults)};
  }
  Signature operator()(action::Profile) const { return {.completion = Need::kRequired}; }
  Signature operator()(action::Address) const {
    return {.min_operands = 1, .max_operands = 1, .completion = Need::kRequired};
  }
};

template <class... Values>
[[gnu::cold]] absl::Status Refusal(fmt::format_string<Values...> message, Values&&... values) {
  return model::Error(model::ErrorKind::kValue,
                      fmt::format(message, std::forward<Values>(values)...));
}

absl::Status CheckOperands(const model::Operation& operation, const Signature& signature) {
  const size_t count = operation.operands.size();
  if (count < signature.min_operands && signature.min_operands < signature.max_operands) {
    return Refusal("got {} operands, but takes at least {}", count, signature.min_operands);
  }
  if (count < signature.min_operands || count > signature.max_operands) {
    return Refusal("got {} operands, but takes {}{}", count,
                   signature.min_operands == signature.max_operands ? "" : "at most ",
                   signature.max_operands);
  }
  if (signature.operands == Operands::kEither) return absl::OkStatus();
  const bool wants_scalars = signature.operands == Operands::kScalars;
  for (size_t i = signature.operands == Operands::kArraysAfterFirst ? 1 : 0; i < count; ++i) {
    if (std::holds_alternative<model::Scalar>(operation.operands[i]) != wants_scalars) {
      return Refusal("operand {} must be {}", i,
                     wants_scalars ? "a scalar, not an array" : "an array, not a scalar");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckSignature(const model::Operation& operation) {
  const bool has_out = operation.out.has_value();
  const auto* elementwise = std::get_if<action::Elementwise>(&operation.action);
  const SignatureOf signature_of{has_out, operation.results.size()};
  // The commonest is worth sparing a visit.
  const Signature signature = elementwise != nullptr ? signature_of(*elementwise)
                                                     : std::visit(signature_of, operation.action);
  ARRAYD_RETURN_IF_ERROR(CheckOperands(operation, signature));
  if (has_out && signature.out == Need::kRefused) return Refusal("takes no `out`");
  if (!has_out && (signature.out == Need::kRequired || operation.fills))
    return Refusal("needs `out`");
  if (const size_t results = has_out ? 0 : signature.results; operation.results.size() != results) {
    return Refusal("got {} result handles, but makes {}{}", operation.results.size(), results,
                   has_out ? " when it writes to `out`" : "");
  }
  if (operation.completion == 0 && signature.completion == Need::kRequired) {
    return Refusal("needs a nonzero completion id");
  }
  if (operation.completion != 0 && signature.completion == Need::kRefused) {
    return Refusal("takes no completion id, but got {}", operation.completion);
  }
  return absl::OkStatus();
}

}  // namespace arrayd::codec
