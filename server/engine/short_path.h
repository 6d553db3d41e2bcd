#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/immediate.h"
#include "proto/model/infer.h"
#include "server/engine/buffer.h"

namespace arrayd::engine {

class Engine;

// Does a small operation at once, on the session's thread, with no recipe, plan, event or new
// memory. That is possible if its device is the host, and its buffers are stored, private, free of
// doubt and not used by queued work.
//
// A method that returns false has changed nothing, and leaves the operation and its errors to a
// Step. One that makes an array puts it in `result`, which is new, with one handle.
class ShortPath {
 public:
  // An array, whose layout has been checked against its buffer, or else a number.
  struct Operand {
    Buffer* buffer = nullptr;
    model::Argument argument;
  };

  ShortPath(Engine& engine, int places) : engine_(engine), immediates_(places) {}

  ShortPath(const ShortPath&) = delete;
  ShortPath& operator=(const ShortPath&) = delete;
  ~ShortPath() { EndRun(); }

  // Comes first, and says where the next operation runs.
  bool Enter(int place) { return (place == place_ || Reach(place)) && immediate_ != nullptr; }

  bool Elementwise(model::Op op, std::span<const Operand> operands, const Operand* out,
                   Array& result);
  bool Copy(const Operand& source, const model::action::Copy& copy, Array& result);
  bool Assign(const Operand& target, const Operand& source);
  bool Fill(const model::ArraySpec& spec, const model::Scalar& value, Array& result);
  bool Upload(const model::ArraySpec& spec, std::string_view bytes, Array& result);
  bool Multiply(const Operand& a, const Operand& b, Array& result);
  bool Reduce(const Operand& source, const model::action::Reduce& reduce, Array& result);
  bool Take(const Operand& source, const Operand& indices, Array& result);
  bool Put(const Operand& target, const Operand& values, const Operand& indices);
  bool Range(const model::action::Range& range, const model::Scalar& first,
             const model::Scalar& second, Array& result);
  bool Read(const Operand& source, std::string& bytes);

  // Take and Put are for one list of positions in a vector. These two take any indices.
  bool Gather(const Operand& source, std::span<const Operand> indices, Array& result);
  bool Scatter(const Operand& target, const Operand& values, std::span<const Operand> indices,
               std::optional<model::Op> combining);

  // Step::Call, for a routine with one result. `bind` sees the operands' elements, and gives no
  // work if they would be an error.
  using Typer = absl::FunctionRef<absl::StatusOr<model::RoutineTyping>(const model::Layouts&)>;
  using Binder =
      absl::FunctionRef<std::optional<kernels::Routine>(kernels::Bounds in, kernels::Bounds out)>;
  bool Call(std::span<const Operand> operands, Typer infer, Binder bind, Array& result);

  // Engine::Release, but a small buffer that this leaves unused is kept for the next result.
  void Release(BufferPtr buffer);
  bool keeps_any() const { return !kept_.empty(); }
  void DropKept() { kept_.clear(); }

  // Consecutive steps count as one kernel, as a fused chain of them would. This ends such a run,
  // and brings the counters up to date.
  void EndRun();
  int64_t runs() const { return runs_; }
  // The device time of all its steps so far.
  uint64_t picoseconds() const { return immediate_ != nullptr ? immediate_->picoseconds() : 0; }

 private:
  // Room for the elements of a small vector.
  struct Staged;

  bool Reach(int place);
  bool IsReady(Buffer& buffer);
  bool LosesDoubt(Buffer& buffer);
  bool IsReadyToChange(Buffer& buffer);
  // Gives `result` a buffer for its layout.
  bool Provide(Array& result);
  bool MapToNew(kernels::PatchMap& map, std::span<const Operand> operands,
                std::span<const model::Element> numbers, Array& result);
  bool MapTo(kernels::PatchMap& map, std::span<const Operand> operands,
             std::span<const model::Element> numbers, const Operand& target);
  bool Stage(const Operand& vector, model::DType dtype, Staged& staged);
  std::span<const int64_t> Positions(const Operand& indices, const model::Layout& within,
                                     Staged& staged);
  bool AreSmallAndReady(std::span<const Operand> arrays);
  bool Spread(const Operand& array, const model::Layout& dense, Staged& staged);
  bool FindRows(const Operand& indexed, std::span<const Operand> indices,
                const model::Layout& picked, Staged& offsets, kernels::IndexedRows& rows);
  bool RunInto(const std::optional<kernels::Routine>& work, Array& result);
  void Count();

  Engine& engine_;
  // By place, once it has been reached.
  std::vector<std::optional<std::shared_ptr<kernels::Immediate>>> immediates_;
  int place_ = -1;
  kernels::Immediate* immediate_ = nullptr;
  std::vector<BufferPtr> kept_;  // The last released is last.
  int64_t run_steps_ = 0;
  int64_t runs_ = 0;
};

}  // namespace arrayd::engine
