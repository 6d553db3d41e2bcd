#include "client/src/profile/call_stacks.h"

#include <unwind.h>

#include <algorithm>
#include <unordered_map>

#include "absl/base/attributes.h"
#include "client/src/profile/symbols.h"

namespace arrayd::client {
namespace {

constexpr size_t kMostFrames = 32;
constexpr size_t kMostForks = 1 << 18;

struct Frame {
  uintptr_t address;
  const uintptr_t* slot;  // Where the stack holds it, on a processor whose calls push it.
};

// Those of its callers, the innermost first.
[[gnu::noinline]] std::vector<Frame> Unwind() {
  std::vector<Frame> frames;
  frames.reserve(kMostFrames + 1);
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& found = *static_cast<std::vector<Frame>*>(data);
        if (_Unwind_GetIP(context) == 0) return _URC_END_OF_STACK;
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        const auto* top = reinterpret_cast<const uintptr_t*>(_Unwind_GetCFA(context));
        found.push_back({_Unwind_GetIP(context), top - 1});
        return found.size() <= kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &frames);
  return frames;
}

// Unwinding takes microseconds, and so many times as long as a small operation. But a loop comes
// back with the same addresses in the same slots of the stack, and checking those takes
// nanoseconds.
class CallStacks final : public SourceLocator {
 public:
  [[gnu::noinline]] ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS uint32_t Here() override {
    Fork& root = roots_[__builtin_frame_address(0)];
    for (const Fork* fork = &root; fork->slot != nullptr;) {
      fork = fork->Find(*fork->slot);
      if (fork == nullptr) break;
      if (fork->site != 0) return fork->site;
    }
    std::vector<Frame> frames = Unwind();
    // The first two are in Unwind and in this function.
    frames.erase(frames.begin(), frames.begin() + std::min<size_t>(2, frames.size()));
    const uint32_t site = SiteOf(frames);
    bool is_pushed = !frames.empty();
    for (const Frame& frame : frames) is_pushed = is_pushed && *frame.slot == frame.address;
    if (is_pushed) Remember(root, frames, site);
    if (forks_ + roots_.size() > kMostForks) roots_.clear(), forks_ = 0;
    return site;
  }

  size_t size() const override { return stacks_.size(); }

  void Describe(uint32_t site, ProfileLine& line) override {
    symbols_.Describe(*stacks_[site - 1], line);
  }

 private:
  // The stacks that have the same frames so far.
  struct Fork {
    const Fork* Find(uintptr_t wanted) const {
      const auto found = std::ranges::find(callers, wanted, &Fork::address);
      return found != callers.end() ? &*found : nullptr;
    }

    uintptr_t address = 0;
    uint32_t site = 0;                // If the stack ends here.
    const uintptr_t* slot = nullptr;  // Otherwise, of the next address.
    std::vector<Fork> callers;
  };

  uint32_t SiteOf(const std::vector<Frame>& frames) {
    std::vector<uintptr_t> addresses(frames.size());
    std::ranges::transform(frames, addresses.begin(), &Frame::address);
    if (const auto found = sites_.find(addresses); found != sites_.end()) return found->second;
    if (stacks_.size() + 1 == kOtherSites) return kOtherSites;
    const auto added = sites_.emplace(std::move(addresses), stacks_.size() + 1).first;
    stacks_.push_back(&added->first);
    return added->second;
  }

  void Remember(Fork& root, const std::vector<Frame>& frames, uint32_t site) {
    Fork* fork = &root;
    for (const Frame& frame : frames) {
      // A frame's size may differ from call to call.
      if (std::exchange(fork->slot, frame.slot) != frame.slot) fork->callers.clear();
      auto* next = const_cast<Fork*>(fork->Find(frame.address));
      if (next == nullptr) {
        next = &fork->callers.emplace_back(Fork{frame.address});
        ++forks_;
      }
      fork = next;
    }
    fork->site = site;
  }

  std::unordered_map<const void*, Fork> roots_;  // By the place of Here's frame.
  size_t forks_ = 0;
  std::map<std::vector<uintptr_t>, uint32_t> sites_;
  std::vector<const std::vector<uintptr_t>*> stacks_;  // By site.
  Symbols symbols_;
};

}  // namespace

std::unique_ptr<SourceLocator> LocateByCallStacks() { return std::make_unique<CallStacks>(); }

}  // namespace arrayd::client
