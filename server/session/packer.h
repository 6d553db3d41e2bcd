#pragma once

#include <memory>
#include <optional>
#include <span>

#include "server/engine/step.h"
#include "server/schedule/queue.h"
#include "server/tenant/tenant.h"

// Reading a large view whose elements do not lie side by side, without a packed copy of it.
namespace arrayd::session {

// Where such a view's elements lie in its block, and who pays for gathering them.
struct Scattered {
  model::Layout layout;  // They are wanted in its row-major order.
  tenant::Tenant* reader = nullptr;
};

struct Elements {
  engine::Reading reading;
  std::optional<Scattered> scattered;
};

// As Step::Read, but it leaves the elements scattered if a copy would be large or does not fit.
absl::StatusOr<Elements> ReadElements(engine::Step& step, tenant::Tenant& reader,
                                      const plan::View& view, model::Order order,
                                      engine::Step::Pace pace);

// Gathers scattered elements a piece at a time, on a stream of its own. One thread at a time.
class Packer {
 public:
  // The caller keeps a lease on `source`. `written` is its last write, unless that has ended.
  static absl::StatusOr<std::unique_ptr<Packer>> Open(memory::Block& source, Scattered scattered,
                                                      const memory::Fence& written = {});

  // Fills `piece` with the packed bytes from `offset` on. Both are aligned to whole elements.
  absl::Status Fill(int64_t offset, std::span<std::byte> piece);
  // Gives `take` all the packed bytes from `start` on, which may be within an element.
  using Taker = absl::FunctionRef<absl::Status(int64_t offset, std::span<const std::byte> piece)>;
  absl::Status ForEachPiece(int64_t start, Taker take);

 private:
  Packer(memory::Block& source, Scattered scattered, std::unique_ptr<kernels::Stream> stream)
      : source_(source), scattered_(std::move(scattered)), queue_(std::move(stream)) {}

  absl::Status Launch(int64_t offset, int64_t bytes, std::byte* target);
  absl::Status FillFromDevice(int64_t offset, std::span<std::byte> piece);

  memory::Block& source_;
  const Scattered scattered_;
  std::optional<memory::Block> gathered_;  // On a GPU, where a piece is put together.
  schedule::Queue queue_;
};

}  // namespace arrayd::session
