#include "client/src/tracing/replay.h"

#include <fmt/core.h>

#include <filesystem>

#include "client/src/transport/errors.h"

namespace arrayd::client {
namespace {

using Exit = kernel::Builder::Exit;

// An error that already says where it is.
struct PlacedError : Error {
  PlacedError(const Error& error, const arrayd::kernel::Place& place)
      : Error(error.kind(), error.code(), fmt::format("{}: {}", ToString(place), error.what())) {}
};

}  // namespace

std::string ToString(const arrayd::kernel::Place& place) {
  return fmt::format("{}:{}", std::filesystem::path(place.file).filename().string(), place.line);
}

void Refuse(const arrayd::kernel::Place& place, std::string_view message) {
  throw PlacedError(ToError(model::Error(model::ErrorKind::kType, message)), place);
}

Replay::Replay(const Script& script, kernel::Builder& builder)
    : script_(script), builder_(builder), contents_(script.slots.size()) {
  for (const Script::Slot& slot : script.slots) {
    variables_.push_back(slot.is_assigned ? std::optional(builder.NewVariable()) : std::nullopt);
  }
  for (size_t i = 0; i < script.results; ++i) results_.push_back(builder.NewVariable());
}

std::vector<kernel::Value> Replay::Run(const Script& script, std::span<const Argument> arguments,
                                       kernel::Builder& builder) {
  Replay replay(script, builder);
  for (size_t i = 0; i < arguments.size(); ++i) replay.Set(script.parameters[i], arguments[i]);
  builder.Block([&](Exit end) {
    replay.end_ = end;
    replay.Run(script.body);
  });
  std::vector<kernel::Value> results;
  results.reserve(script.results);
  for (const kernel::Builder::Variable result : replay.results_) {
    // Only if every element fails has none been assigned.
    results.push_back(builder.Read(result).value_or(builder.Constant({false})));
  }
  return results;
}

void Replay::Run(const Script::Block& block) {
  for (const Script::Statement& statement : block) {
    if (!builder_.is_reachable()) return;
    builder_.At(ToString(statement.place));
    try {
      statement.build(*this);
    } catch (const PlacedError&) {
      throw;
    } catch (const Error& error) {
      throw PlacedError(error, statement.place);
    }
  }
}

void Replay::RunTurn(const Script::Turn& turn, Exit exit) {
  builder_.Block([&](Exit end_of_turn) {
    loops_.push_back({exit, end_of_turn});
    Run(turn.statements);
    loops_.pop_back();
  });
}

std::vector<kernel::Builder::Variable> Replay::AssignedIn(const Script::Turn& turn) const {
  std::vector<kernel::Builder::Variable> variables;
  variables.reserve(turn.assigned.size());
  for (const int slot : turn.assigned) variables.push_back(*variables_[slot]);
  return variables;
}

void Replay::Return(std::span<const kernel::Value> results) {
  for (size_t i = 0; i < results.size(); ++i) builder_.Assign(results_[i], results[i]);
  builder_.Leave(end_);
}

Replay::Argument Replay::ArgumentAt(int slot) const {
  if (!variables_[slot]) return contents_[slot];
  if (const std::optional<kernel::Value> value = builder_.Read(*variables_[slot])) return *value;
  Refuse(script_.slots[slot].place,
         "this Value may be used before it is assigned: give it a first value");
}

std::vector<kernel::Value> Replay::Get(std::span<const int> slots) const {
  std::vector<kernel::Value> values;
  for (const int slot : slots) values.push_back(Get(slot));
  return values;
}

void Replay::Set(int slot, const Argument& content) {
  if (variables_[slot]) {
    builder_.Assign(*variables_[slot], std::get<kernel::Value>(content));
  } else {
    contents_[slot] = content;
  }
}

}  // namespace arrayd::client
