#include "server/session/forsaken.h"

#include <algorithm>
#include <utility>

#include "server/session/actions.h"

namespace arrayd::session {
namespace {

namespace action = model::action;

bool OnlyComputes(const model::Action& any) {
  if (const auto* upload = std::get_if<action::Upload>(&any)) return upload->transfer == 0;
  return !IsOneOf<action::OpenStream, action::RecordEvent, action::OpenPool>(any);
}

}  // namespace

bool Forsaken::Covers(const model::Operation& operation) const {
  const auto has = [this](model::Handle handle) { return handles.contains(handle); };
  if (operation.completion != 0) {
    return IsOneOf<action::Download, action::Wait, action::Publish, action::Map>(
               operation.action) &&
           completions.contains(operation.completion) && !operation.operands.empty() &&
           std::ranges::all_of(operation.operands, [&](const model::Operand& operand) {
             const auto* array = std::get_if<model::ArrayOperand>(&operand);
             return array != nullptr && has(array->handle);
           });
  }
  // Any other write may show through another handle, and its failure must be reported.
  if (operation.out) return operation.fills && has(operation.out->handle);
  return !operation.results.empty() && OnlyComputes(operation.action) &&
         std::ranges::all_of(operation.results, has);
}

ForsakenSearch::ForsakenSearch(Forsaken earlier)
    : earlier_(std::move(earlier.handles)), found_{.completions = std::move(earlier.completions)} {}

void ForsakenSearch::Precede(const model::Operation& operation) {
  found_.handles.insert(operation.release.begin(), operation.release.end());
  if (awaited_streams_.contains(operation.stream)) {
    for (const model::Handle result : operation.results) Use(result);
  }
  if (found_.Covers(operation)) return;
  for (const model::Operand& operand : operation.operands) {
    if (const auto* array = std::get_if<model::ArrayOperand>(&operand)) Use(array->handle);
  }
  if (operation.out) Use(operation.out->handle);
  if (const auto* elapsed = std::get_if<action::Elapsed>(&operation.action)) Use(elapsed->end);
  if (IsOneOf<action::RecordEvent>(operation.action) && !operation.results.empty() &&
      !found_.handles.contains(operation.results[0])) {
    awaited_streams_.insert(operation.stream);
  }
}

void ForsakenSearch::Use(model::Handle handle) {
  if (!earlier_.contains(handle)) found_.handles.erase(handle);
}

}  // namespace arrayd::session
