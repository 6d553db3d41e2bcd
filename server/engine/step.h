#pragma once

#include <list>
#include <memory>
#include <optional>
#include <span>

#include "absl/container/inlined_vector.h"
#include "kernels/routine.h"
#include "server/engine/engine.h"

namespace arrayd::engine {

// The elements of an array at one moment, side by side.
struct Reading {
  std::shared_ptr<const memory::Lease> lease;  // Null if there are no bytes.
  int64_t offset = 0;
  Outcome outcome;
};

// One operation's use of the engine: it opens its buffers, and then has the verbs apply, call,
// write, read and export. What it makes or writes inherits the doubts of what it opened.
//
// Errors that only running shows lie in the nodes and buffers that it gives, and only reading and
// exporting report them.
class Step {
 public:
  using Nodes = absl::InlinedVector<plan::NodePtr, 1>;
  using Binder = absl::FunctionRef<kernels::Routine(kernels::Bounds in, kernels::Bounds out)>;
  // Who is writing: the user, or a library that is making the target. See Operation.fills.
  enum class Author : uint8_t { kUser, kLibrary };
  enum class Pace : uint8_t { kClient, kDaemon };

  Step(Engine& engine, std::string_view name);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step() { Close(); }

  plan::Origin origin;
  // The same, for memory that the client has not asked for.
  plan::Origin temporary() const {
    plan::Origin own = origin;
    own.pool = nullptr;
    return own;
  }

  const kernels::DeviceInfo& device() const { return engine_.launcher_.device(origin.place); }

  // Gives each buffer its `value` until Close. They outlive that. `written` may be null.
  absl::Status Open(std::span<Buffer* const> reads, Buffer* written);
  void Close();

  // Apply: values that stay pending until they are needed.

  // A new buffer with this value, and one handle.
  BufferPtr Adopt(plan::NodePtr node);
  // Starts a new fold, unless it is better run together with its consumers.
  void Fold(const plan::NodePtr& fold) { engine_.evaluator_.Fold(fold); }
  // The elements of `view` on the step's place: for reading, or as a new value in a dense layout.
  plan::View Bring(const plan::View& view);
  plan::NodePtr Clone(const plan::View& view, model::Layout layout) {
    return engine_.copies_.Clone(origin, view, std::move(layout));
  }
  // A new value whose memory `fill` is given, or null if it has no bytes.
  using Filler = absl::FunctionRef<absl::Status(
      const absl::StatusOr<std::shared_ptr<memory::Block>>&, plan::Node&)>;
  plan::NodePtr Upload(model::Layout layout, Filler fill);

  // Call: work that does not fuse.

  // In memory, and copied only if the need requires.
  absl::StatusOr<plan::View> Stored(plan::NodePtr node, const model::Need& need);
  Nodes Call(const model::RoutineTyping& typing, std::span<const plan::NodePtr> operands,
             Binder bind);
  // Makes all that the step gives fail if the uint64 `word` proves not to be below `limit`. Nothing
  // waits for that.
  void Check(const plan::NodePtr& word, uint64_t limit, Doubts::Describer describe);
  // Makes all that the step gives fail.
  void Fail(absl::Status error);

  // Write: each lands whole, or changes nothing and leaves its error with the buffer.

  // `value` has the target's shape and dtype, and is the caller's alone.
  void Write(const Array& target, plan::NodePtr value, Author author);
  // By a routine over stored operands, which must write nothing unless `veto` is null or zero.
  using Updater = absl::FunctionRef<kernels::Routine(kernels::Bounds in, std::byte* target,
                                                     const std::byte* veto)>;
  void Update(const Array& target, std::span<const plan::View> operands, Updater bind,
              Author author);
  // For a write that has nothing to launch, or has failed already.
  void Skip(Buffer& target, Author author);

  // Read and export: the only ways out for bytes.

  // Starts computing the values. For a mapped one, the outcome covers the work that reads it too.
  absl::StatusOr<Outcome> Await(std::span<const plan::NodePtr> values);
  // Whether a read of `view` would soon succeed, and show what only this session can change. A
  // small value is started for it.
  bool CanPeek(const plan::View& view);
  // A copy on the host, for a few bytes.
  absl::StatusOr<std::pair<std::shared_ptr<const std::byte>, Outcome>> Fetch(const plan::View& view,
                                                                             model::Order order);
  absl::StatusOr<Reading> Read(const plan::View& view, model::Order order, Pace pace);
  // The same for a view with elements, which are left where they lie in the lease's block.
  absl::StatusOr<Reading> ReadInPlace(const plan::View& view, Pace pace);
  absl::StatusOr<uint64_t> AddressOf(const plan::View& view);
  // Moves a buffer, opened for writing, into memory that the client can map.
  absl::StatusOr<Outcome> Map(Buffer& buffer);
  // Lets other sessions have a buffer that is not open. Null if it has no bytes.
  absl::StatusOr<std::shared_ptr<memory::NamedBuffer>> Name(Buffer& buffer);

 private:
  absl::Status OpenNamed(Buffer* written);
  absl::Status PrepareOperands();
  bool StoreIfCostly(const plan::NodePtr& value);
  absl::StatusOr<plan::View> Packed(const plan::View& view, model::Order order, bool copied);
  Outcome Judged(schedule::Events events);
  // A stored byte that is zero unless the step has failed. Null if that is already certain.
  absl::StatusOr<plan::NodePtr> Veto();
  void Change(const Array& target, Versions::Extent extent, Author author,
              const absl::Status& ready, Versions::Write write);

  Engine& engine_;
  absl::InlinedVector<Buffer*, 4> opened_;
  absl::InlinedVector<plan::NodePtr, 1> brought_;
  std::list<memory::NamedBuffer::Turn> turns_;
  DoubtPtr doubt_;
};

}  // namespace arrayd::engine
