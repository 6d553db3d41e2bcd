#pragma once

#include <functional>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "arrayd/kernel_value.h"
#include "client/src/kernel/builder.h"

namespace arrayd::client {

class Replay;

// What a kernel's lambda did, without dtypes. Each of its Values and Wholes is a slot.
struct Script {
  struct Statement {
    arrayd::kernel::Place place;
    std::function<void(Replay&)> build;
  };
  using Block = std::vector<Statement>;

  struct Turn {
    Block statements;
    std::vector<int> assigned;  // Slots.
  };

  struct Slot {
    arrayd::kernel::Place place;
    bool is_whole = false;
    // Most are temporaries, which never change, and so need not burden the builder.
    bool is_assigned = false;
  };

  std::vector<Slot> slots;
  std::vector<int> parameters;
  size_t results = 0;
  Block body;
};

// Takes a builder through a script, for one list of arguments.
class Replay {
 public:
  using Argument = std::variant<kernel::Value, kernel::Whole>;
  struct Loop {
    kernel::Builder::Exit whole;
    kernel::Builder::Exit turn;
  };

  // Gives the results. What is thrown starts with the place of its statement.
  static std::vector<kernel::Value> Run(const Script& script, std::span<const Argument> arguments,
                                        kernel::Builder& builder);

  kernel::Builder& builder() { return builder_; }
  void Run(const Script::Block& block);
  // As the body of the loop that `exit` leaves.
  void RunTurn(const Script::Turn& turn, kernel::Builder::Exit exit);
  std::vector<kernel::Builder::Variable> AssignedIn(const Script::Turn& turn) const;
  const Loop& innermost_loop() const { return loops_.back(); }
  void Return(std::span<const kernel::Value> results);

  Argument ArgumentAt(int slot) const;
  kernel::Value Get(int slot) const { return std::get<kernel::Value>(ArgumentAt(slot)); }
  std::vector<kernel::Value> Get(std::span<const int> slots) const;
  kernel::Whole WholeAt(int slot) const { return std::get<kernel::Whole>(contents_[slot]); }
  void Set(int slot, const Argument& content);

 private:
  Replay(const Script& script, kernel::Builder& builder);

  const Script& script_;
  kernel::Builder& builder_;
  std::vector<Argument> contents_;
  std::vector<std::optional<kernel::Builder::Variable>> variables_;
  std::vector<kernel::Builder::Variable> results_;
  kernel::Builder::Exit end_;
  std::vector<Loop> loops_;
};

// Such as "solve.cc:11".
std::string ToString(const arrayd::kernel::Place& place);
[[noreturn]] void Refuse(const arrayd::kernel::Place& place, std::string_view message);

}  // namespace arrayd::client
