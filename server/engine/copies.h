#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "server/engine/evaluator.h"
#include "server/memory/spares.h"

namespace arrayd::engine {

// Brings arrays to other devices, and keeps what it has brought. A copy is never written: a write
// to its source only forgets it, so whatever still reads it sees the earlier contents.
class Copies {
 public:
  Copies(Evaluator& evaluator, schedule::Queues& queues, memory::Spares& spares,
         tenant::Counts& counts)
      : evaluator_(evaluator), queues_(queues), spares_(spares), counts_(counts) {}

  // The elements of `view`, for reading on the place of `origin`. An error lies in the result.
  plan::View Bring(plan::Origin origin, const plan::View& view);

  // A new buffer on the place of `origin`, with the elements of `source` in the dense `layout`.
  plan::NodePtr Clone(plan::Origin origin, const plan::View& source, model::Layout layout);

  // `node` is about to change, or has lost its last handle.
  void Forget(const plan::Node& node) {
    if (!kept_.empty()) kept_.erase(&node);
  }

  int64_t moves() const { return moves_; }
  int64_t bytes_moved() const { return bytes_moved_; }

 private:
  // The part of a buffer that a copy holds.
  struct Part {
    int64_t begin = 0;
    int64_t end = 0;
    // If set, just these elements of it, side by side.
    std::optional<model::Layout> gathered;
  };

  struct Copy {
    Copy(int place, Part part, const plan::NodePtr& node, memory::Spares& spares)
        : place(place),
          part(std::move(part)),
          layout(node->layout()),
          node(node),
          block(spares, node->block()) {}

    int place;
    Part part;
    model::Layout layout;
    // Alive only while something reads it, so that the block can be freed at any other time.
    std::weak_ptr<plan::Node> node;
    memory::Spares::Ticket block;
  };

  static Part PartFor(const model::Layout& layout);
  static bool Holds(const Part& part, const Part& wanted);
  static plan::View Within(plan::NodePtr copy, const Part& part, model::Layout layout);

  std::optional<plan::View> Find(plan::Origin origin, const plan::View& view);
  absl::StatusOr<plan::NodePtr> Fetch(plan::Origin origin, const plan::NodePtr& source,
                                      const Part& part);
  // Stores in `target` the bytes of `source` from `offset` on.
  absl::Status Move(const plan::NodePtr& source, int64_t offset, plan::Node& target);
  void Keep(const plan::Node& source, const Part& part, const plan::NodePtr& copy);

  Evaluator& evaluator_;
  schedule::Queues& queues_;
  memory::Spares& spares_;
  tenant::Counts& counts_;
  // For nodes that have handles. The last used is last.
  absl::flat_hash_map<const plan::Node*, std::list<Copy>> kept_;
  int64_t moves_ = 0;
  int64_t bytes_moved_ = 0;
};

}  // namespace arrayd::engine
