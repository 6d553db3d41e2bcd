#pragma once

#include <initializer_list>
#include <span>

#include "kernels/routine.h"
#include "server/plan/recipes.h"
#include "server/session/completions.h"
#include "server/session/evaluator.h"

namespace arrayd::session {

// The operations that do not fuse: each stores its operands and queues one kernels::Routine.
//
// An error returned is one that shapes and dtypes decide. What only running shows is in the result.
class Routines {
 public:
  // Of a write, which changes nothing if it fails.
  struct Outcome {
    absl::Status status;
  };

  Routines(Evaluator& evaluator, Launcher& launcher, schedule::Queues& queues,
           const Completions& completions)
      : evaluator_(evaluator), launcher_(launcher), queues_(queues), completions_(completions) {}

  // routines.cc
  absl::StatusOr<plan::NodePtr> Accumulate(plan::Origin origin, const plan::View& source,
                                           const model::action::Accumulate& accumulate);
  absl::StatusOr<plan::NodePtr> Nonzero(plan::Origin origin, const plan::View& source,
                                        const model::action::Nonzero& nonzero);
  absl::StatusOr<plan::NodePtr> Compress(plan::Origin origin, const plan::View& source,
                                         const plan::View& mask, model::action::Compress compress);
  absl::StatusOr<plan::NodePtr> Matmul(plan::Origin origin, const plan::View& a,
                                       const plan::View& b);
  // The min or max of an array. Waits for the device, holding up the session but not its client.
  absl::StatusOr<model::Scalar> Extreme(plan::Origin origin, const plan::View& source,
                                        model::ReduceOp op);
  // `view`, or a copy of it if the client could change it under a kernel. What only running shows
  // lies in the result.
  absl::StatusOr<plan::View> Unmapped(plan::Origin origin, const plan::View& view);

  // indexing.cc. Each of `indices` is an array.
  absl::StatusOr<plan::NodePtr> Take(plan::Origin origin, const plan::View& source,
                                     std::span<const plan::Source> indices);
  absl::StatusOr<Outcome> Put(plan::Origin origin, const plan::View& target,
                              std::span<const plan::Source> indices, const plan::Source& values);

  // sorting.cc
  absl::StatusOr<plan::NodePtr> Sort(plan::Origin origin, const plan::View& source,
                                     const model::action::Sort& sort);
  absl::StatusOr<plan::NodePtr> Search(plan::Origin origin, const plan::View& sorted,
                                       const plan::View& keys, model::action::Search search);
  // `weights` may be null.
  absl::StatusOr<plan::NodePtr> Bincount(plan::Origin origin, const plan::View& indices,
                                         const plan::View* weights,
                                         model::action::Bincount bincount);

 private:
  // kSteady is row-major too, and out of the client's reach: for what a routine reads twice, or
  // checks and then trusts.
  enum class Packing : uint8_t { kAny, kRowMajor, kSteady };
  using Filler = absl::FunctionRef<absl::Status(memory::Block&)>;

  // Only while it is pinned.
  static std::byte* DataOf(const plan::View& stored) {
    return stored.node->block()->data() + stored.layout.offset;
  }

  // The answer to a sum or a search over no elements, or the first error of an operand not null.
  static absl::StatusOr<plan::NodePtr> Zeros(plan::Origin origin, model::Layout layout,
                                             std::initializer_list<const plan::View*> operands);
  // `view` in memory, copied only if its dtype or packing requires.
  absl::StatusOr<plan::View> Stored(plan::Origin origin, plan::View view, model::DType dtype,
                                    Packing packing);
  // A node that `fill` has filled, unless it is empty; or one that holds the error.
  plan::NodePtr Produce(plan::Origin origin, model::Layout layout, Filler fill);
  // The offsets of the indexed rows, all of them checked, in units of `unit` bytes.
  struct RowOffsets {
    plan::View values;
    int64_t unit = 1;
  };
  // They are stored, and may be the given array itself.
  absl::StatusOr<RowOffsets> Offsets(plan::Origin origin, const model::Layout& indexed,
                                     std::span<const plan::Source> given);
  // In bytes, and in memory that no write to `target` can change.
  absl::StatusOr<plan::View> OffsetsToWrite(plan::Origin origin, const plan::View& target,
                                            std::span<const plan::Source> given);
  absl::Status FindBadIndex(plan::Origin origin, const model::Layout& indexed,
                            std::span<const plan::Source> indices);
  absl::Status Scatter(plan::Origin origin, const plan::View& target,
                       std::span<const plan::Source> indices, const plan::Source& values,
                       const model::Layout& picked);

  Evaluator& evaluator_;
  Launcher& launcher_;
  schedule::Queues& queues_;
  const Completions& completions_;
};

}  // namespace arrayd::session
