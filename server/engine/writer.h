#pragma once

#include <list>
#include <memory>

#include "server/engine/evaluator.h"
#include "server/memory/spares.h"

namespace arrayd::engine {

// Launches an elementwise write to a version that nothing else reads, also where its operands
// overlap its target.
class Writer {
 public:
  Writer(Evaluator& evaluator, Launcher& launcher, memory::Spares& spares)
      : evaluator_(evaluator), launcher_(launcher), spares_(spares) {}

  // target[...] = value, where `value` has the target's shape and dtype and is the caller's alone.
  // On failure the target is unchanged.
  absl::Status Write(const plan::View& target, plan::NodePtr& value);

  // Frees what it keeps for the next sweep of a stencil: for one node, or for all.
  void Forget(const plan::Node& node) {
    previous_.remove_if([&](const Previous& previous) { return previous.node == &node; });
  }
  void ForgetAll() { previous_.clear(); }
  bool keeps_any() const { return !previous_.empty(); }

 private:
  // The block that a node had before its last write, which differs from it only within `written`.
  struct Previous {
    Previous(const plan::Node* node, model::Layout written, memory::Spares& spares,
             std::shared_ptr<memory::Block> block)
        : node(node), written(std::move(written)), block(spares, std::move(block)) {}

    const plan::Node* node;
    model::Layout written;
    memory::Spares::Ticket block;
  };

  absl::Status TryWrite(const plan::View& target, plan::NodePtr& value);
  bool WriteToOtherBlock(const plan::View& target, const plan::Stage& stage);
  // Copies parts of a node that is stored or constant to the same places in `block`.
  absl::Status CarryOver(const plan::NodePtr& node, std::span<const model::Layout> parts,
                         memory::Block& block, plan::Origin origin, Spilling spilling);
  absl::Status Launch(const plan::Stage& stage, plan::Reason reason, Launcher::Destination to,
                      Spilling spilling) {
    return launcher_.Launch({&stage, 1}, 0, reason, spilling, &to);
  }

  Evaluator& evaluator_;
  Launcher& launcher_;
  memory::Spares& spares_;
  std::list<Previous> previous_;
};

}  // namespace arrayd::engine
