#include "kernels/cpu/runtime/cpu_stream.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <functional>
#include <limits>
#include <mutex>
#include <thread>
#include <type_traits>
#include <utility>
#include <variant>

#include "kernels/cpu/program/run_bands.h"
#include "kernels/cpu/program/series.h"
#include "kernels/cpu/program/series_meters.h"
#include "kernels/cpu/routines/routines.h"
#include "kernels/cpu/runtime/kernel.h"
#include "kernels/errand.h"
#include "kernels/meter.h"
#include "proto/model/error.h"
#include "proto/model/threads.h"

namespace arrayd::kernels::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// A download up to this size ends before another thread could be woken to make it.
constexpr int64_t kBriefCopyBytes = 512 << 10;

// Queued work wakes the stream's thread and then whoever waits for it, which is a good part of the
// time of this much. More would keep the caller from its other streams for too long.
constexpr Effort kLentEffort = 24;
// A caller that runs this much itself, lent or not, ends about as soon as it could have handed it
// over and heard of its end, and leaves a core to its client.
constexpr Effort kCallerEffort = 6;

// After so many kernels over columns with no wait between, the next are queued, to run as a Series.
constexpr int kColumnsBeforeSeries = 4;
constexpr Effort kLeastColumnEffort = 0.03;
// In a copy from another device, that device fills one piece while the host empties the other.
constexpr int64_t kFetchPieceBytes = 4 << 20;
constexpr size_t kFetchPiecesInFlight = 2;
constexpr std::chrono::milliseconds kInterruptPoll{20};

// How many of a stream's queued tasks have ended.
class Progress {
 public:
  bool Reached(int64_t count) const { return ended_.load(std::memory_order_acquire) >= count; }

  // False if it was interrupted first.
  bool WaitFor(int64_t count, const std::atomic<bool>* interrupted = nullptr) {
    if (Reached(count)) return true;
    std::unique_lock lock(mutex_);
    while (!Reached(count)) {
      soonest_awaited_ = std::min(soonest_awaited_, count);
      if (interrupted == nullptr) {
        advanced_.wait(lock);
      } else if (*interrupted) {
        return false;
      } else {
        advanced_.wait_for(lock, kInterruptPoll);
      }
    }
    return true;
  }

  void Advance(int64_t count) {
    std::unique_lock lock(mutex_);
    ended_ += count;
    if (ended_ < soonest_awaited_) return;
    soonest_awaited_ = kNever;
    lock.unlock();
    advanced_.notify_all();
  }

  // Called by the running task. Only work that involves another device can fail, and what follows
  // it may have read garbage, so every later point of the stream reports the failure too.
  void NoteOutcome(absl::Status outcome) {
    if (outcome.ok() || failed_at_ != kNever) return;
    failure_ = std::move(outcome);
    failed_at_ = ended_ + 1;
  }

  absl::Status OutcomeAt(int64_t count) const {
    return count >= failed_at_ ? failure_ : absl::OkStatus();
  }

 private:
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

  std::atomic<int64_t> ended_ = 0;
  absl::Status failure_;  // Written once, before `failed_at_`.
  std::atomic<int64_t> failed_at_ = kNever;
  std::mutex mutex_;
  std::condition_variable advanced_;
  int64_t soonest_awaited_ = kNever;
};

class CpuEvent final : public Event {
 public:
  CpuEvent(std::shared_ptr<Progress> progress, int64_t count, Timing timing)
      : progress_(std::move(progress)), count_(count), timing_(timing) {}

  bool Ready() const override { return progress_->Reached(count_); }

  absl::Status Wait() const override {
    progress_->WaitFor(count_);
    return progress_->OutcomeAt(count_);
  }

  bool WaitUnless(const std::atomic<bool>& interrupted) const override {
    return progress_->WaitFor(count_, &interrupted);
  }

  absl::StatusOr<std::chrono::nanoseconds> Since(const Event& start) const override {
    const auto* first = dynamic_cast<const CpuEvent*>(&start);
    if (first == nullptr || !first->HasTime() || !HasTime()) {
      return model::Error(model::ErrorKind::kValue,
                          "elapsed time needs two timed events of one device, both ready");
    }
    return time_ - first->time_;
  }

  // Before the event is ready.
  void Stamp() { time_ = Clock::now(); }

 private:
  bool HasTime() const { return timing_ == Timing::kTimed && Ready(); }

  std::shared_ptr<Progress> progress_;
  int64_t count_;
  Timing timing_;
  Clock::time_point time_;
};

absl::StatusOr<std::shared_ptr<std::byte[]>> AllocateStaging(int64_t bytes) {
  try {
    return std::shared_ptr<std::byte[]>(new std::byte[bytes]);
  } catch (const std::bad_alloc&) {
    return model::Error(model::ErrorKind::kMemory,
                        fmt::format("out of host memory for {} bytes", bytes));
  }
}

// Copies from the device of `reader`, and waits for the end.
absl::Status Fetch(std::byte* target, Stream& reader, const std::byte* source, int64_t bytes) {
  struct Piece {
    std::shared_ptr<const std::byte> data;
    std::shared_ptr<const Event> arrived;
    int64_t bytes = 0;
  };
  std::deque<Piece> pieces;
  for (int64_t asked = 0, done = 0; done < bytes;) {
    while (asked < bytes && pieces.size() < kFetchPiecesInFlight) {
      Piece& piece = pieces.emplace_back();
      piece.bytes = std::min(bytes - asked, kFetchPieceBytes);
      ARRAYD_ASSIGN_OR_RETURN(piece.data, reader.CopyToHost(source + asked, piece.bytes));
      ARRAYD_ASSIGN_OR_RETURN(piece.arrived, reader.Record(Timing::kUntimed));
      asked += piece.bytes;
    }
    const Piece& oldest = pieces.front();
    ARRAYD_RETURN_IF_ERROR(oldest.arrived->Wait());
    std::memcpy(target + done, oldest.data.get(), oldest.bytes);
    done += oldest.bytes;
    pieces.pop_front();
  }
  return absl::OkStatus();
}

// The schedules of a stream's last few programs, which a loop finds again with no key or lock.
class RecentSchedules {
 public:
  absl::Status Find(const Program& program, ScheduleCache& cache) {
    for (found_ = 0; found_ < entries_.size(); ++found_) {
      if (found() != nullptr && entries_[found_].program == program) return absl::OkStatus();
    }
    found_ = ++misses_ % entries_.size();
    ARRAYD_ASSIGN_OR_RETURN(entries_[found_].schedule, cache.Get(program));
    entries_[found_].program = program;
    return absl::OkStatus();
  }

  // By the last Find, if that succeeded.
  const std::shared_ptr<const Schedule>& found() const { return entries_[found_].schedule; }

 private:
  struct Entry {
    Program program;
    std::shared_ptr<const Schedule> schedule;
  };

  std::array<Entry, 8> entries_;
  size_t found_ = 0;
  size_t misses_ = 0;
};

class CpuStream final : public Stream {
 public:
  CpuStream(ScheduleCache& schedules, ThreadPool& pool, const Blas* blas,
            std::shared_ptr<Share> share)
      : schedules_(schedules), pool_(pool), blas_(blas), share_(std::move(share)) {}

  ~CpuStream() override {
    if (!worker_.joinable()) return;
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    queued_.notify_one();
    worker_.join();
  }

  absl::Status Launch(const Program& program, Arguments arguments) override {
    ARRAYD_RETURN_IF_ERROR(recent_.Find(program, schedules_));
    const std::shared_ptr<const Schedule>& schedule = recent_.found();
    const Effort effort = EffortOf(*schedule, arguments);
    const bool is_column =
        effort >= kLeastColumnEffort && ScatteredOperands(*schedule, arguments) > 0;
    columns_in_a_row_ = is_column ? columns_in_a_row_ + 1 : 0;
    if (columns_in_a_row_ > kColumnsBeforeSeries || !IsForCaller(effort)) {
      return Enqueue(Launched{schedule, std::move(arguments)}, errand_);
    }
    if (!BeginsInCaller()) return absl::OkStatus();
    RunHere(effort, [&](const Crew& crew) { RunKernel(*schedule, arguments, crew); });
    return absl::OkStatus();
  }

  absl::Status LaunchBands(const Bands& bands) override {
    std::vector<std::shared_ptr<const Schedule>> schedules;
    for (const Bands::Stage& stage : bands.stages) {
      ARRAYD_ASSIGN_OR_RETURN(schedules.emplace_back(), schedules_.Get(stage.program));
    }
    return Compute(std::numeric_limits<Effort>::infinity(),
                   [bands, schedules = std::move(schedules)](const Crew& crew) {
                     RunBands(bands, schedules, crew);
                   });
  }

  absl::Status Run(Routine routine) override {
    if (auto* work = std::get_if<UserKernel>(&routine)) return RunUserKernel(std::move(*work));
    if (std::holds_alternative<Factorize>(routine)) ARRAYD_RETURN_IF_ERROR(CheckLapack(blas_));
    const Effort effort = std::visit([](const auto& work) { return EffortOf(work); }, routine);
    const int64_t bytes =
        std::visit([&](const auto& work) { return WorkspaceOf(work, pool_.seats()); }, routine);
    ARRAYD_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> workspace, TakeWorkspace(bytes));
    return Compute(
        effort, [this, routine = std::move(routine), workspace = std::move(workspace)](Crew crew) {
          crew.workspace = workspace.get();
          Execute(routine, crew);
        });
  }

  void TakeScratchFrom(ScratchSource& source) override { scratch_ = &source; }

  absl::Status CopyToDevice(std::byte* target, std::span<const std::byte> source) override {
    const int64_t bytes = std::ssize(source);
    if (bytes == 0) return absl::OkStatus();
    if (queued_upload_bytes_ + bytes > kMaxQueuedUploadBytes)
      progress_->WaitFor(submitted_, interrupted_);
    if (Idle()) {
      std::memcpy(target, source.data(), bytes);
      return absl::OkStatus();
    }
    ARRAYD_ASSIGN_OR_RETURN(std::shared_ptr<std::byte[]> staged, AllocateStaging(bytes));
    std::memcpy(staged.get(), source.data(), bytes);
    queued_upload_bytes_ += bytes;
    return Enqueue([this, target, staged = std::move(staged), bytes] {
      std::memcpy(target, staged.get(), bytes);
      queued_upload_bytes_ -= bytes;
    });
  }

  absl::StatusOr<std::shared_ptr<const std::byte>> CopyToHost(const std::byte* source,
                                                              int64_t bytes) override {
    ARRAYD_ASSIGN_OR_RETURN(std::shared_ptr<std::byte[]> host, AllocateStaging(bytes));
    if (bytes <= kBriefCopyBytes && Idle()) {
      std::copy_n(source, bytes, host.get());
    } else {
      ARRAYD_RETURN_IF_ERROR(
          Enqueue([host, source, bytes] { std::copy_n(source, bytes, host.get()); }));
    }
    std::byte* const data = host.get();
    return std::shared_ptr<const std::byte>(std::move(host), data);
  }

  absl::Status CopyFrom(std::byte* target, Device& owner, const std::byte* source,
                        int64_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    ARRAYD_ASSIGN_OR_RETURN(std::shared_ptr<Stream> reader, owner.OpenStream());
    return Enqueue([this, target, reader = std::move(reader), source, bytes]() mutable {
      absl::Status outcome = Fetch(target, *reader, source, bytes);
      // Memory is recycled between tenants, so what was there must not pass for the copy.
      if (!outcome.ok()) std::memset(target, 0, bytes);
      progress_->NoteOutcome(std::move(outcome));
      // The other device may be closed as soon as this task counts as ended.
      reader.reset();
    });
  }

  absl::StatusOr<std::shared_ptr<const Event>> Record(Timing timing) override {
    if (timing == Timing::kUntimed) {
      if (Idle() && progress_->OutcomeAt(submitted_).ok()) return always_ready_;
      return std::make_shared<const CpuEvent>(progress_, submitted_, timing);
    }
    const bool idle = Idle();
    auto event = std::make_shared<CpuEvent>(progress_, submitted_ + (idle ? 0 : 1), timing);
    if (idle) {
      event->Stamp();
    } else {
      ARRAYD_RETURN_IF_ERROR(Enqueue([event] { event->Stamp(); }));
    }
    return event;
  }

  absl::Status Await(std::shared_ptr<const Event> event) override {
    if (event->Ready()) return event->Wait();
    return Enqueue([this, event = std::move(event)]() mutable {
      progress_->NoteOutcome(std::exchange(event, nullptr)->Wait());
    });
  }

  void LendCaller(bool lent) override {
    caller_may_spend_ = lent ? kLentEffort : 0;
    columns_in_a_row_ = 0;
  }

  void MeterWith(const std::shared_ptr<Meter>& meter) override { meter_ = meter; }

  void WorkFor(const std::shared_ptr<Errand>* errand) override { errand_ = errand; }

  void NoteStopped() override {
    std::unique_lock lock(mutex_);
    if (!IsRunningInVain()) return;
    halted_ = true;
    lock.unlock();
    pool_.DropCancelled();
  }

  void Heed(const std::atomic<bool>& interrupted) override { interrupted_ = &interrupted; }

  void Cancel() override {
    std::unique_lock lock(mutex_);
    halted_ = cancelled_ = true;
    lock.unlock();
    pool_.DropCancelled();
  }

 private:
  using Task = std::variant<std::function<void()>, Launched>;
  struct Queued {
    Task task;
    std::shared_ptr<Meter> meter;
    std::shared_ptr<Errand> errand;
  };

  bool Idle() const { return progress_->Reached(submitted_); }

  // What runs in the caller is too short to be worth cutting.
  bool BeginsInCaller() const { return errand_ == nullptr || (*errand_)->Begin(); }

  // Needs the lock. A series is cut short only as a whole.
  bool IsRunningInVain() const {
    return !running_.empty() && std::ranges::all_of(running_, &Errand::stopped);
  }

  // For the stream's own thread, with the lock.
  bool Begins(const Queued& queued) {
    if (queued.errand == nullptr) return true;
    if (!queued.errand->Begin()) return false;
    running_.push_back(queued.errand);
    return true;
  }

  // It owns the memory only if that is not a source's.
  absl::StatusOr<std::shared_ptr<std::byte>> TakeWorkspace(int64_t bytes) {
    if (bytes == 0) return nullptr;
    if (scratch_ != nullptr) {
      ARRAYD_ASSIGN_OR_RETURN(std::byte* const lent, scratch_->Take(bytes));
      return std::shared_ptr<std::byte>(std::shared_ptr<void>(), lent);
    }
    ARRAYD_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte[]> own,
                            AllocateStaging(bytes + kLineBytes));
    return std::shared_ptr<std::byte>(
        own, own.get() + -reinterpret_cast<uintptr_t>(own.get()) % kLineBytes);
  }

  bool IsForCaller(Effort effort) {
    if (effort <= kBriefEffort) return Idle();
    caller_may_spend_ -= effort;
    return (effort <= kCallerEffort || caller_may_spend_ >= 0) && Idle() &&
           pool_.IsFreeFor(*share_);
  }

  template <class Work>
  absl::Status Compute(Effort effort, Work work) {
    if (IsForCaller(effort)) {
      if (BeginsInCaller()) RunHere(effort, work);
      return absl::OkStatus();
    }
    return Enqueue([this, effort, work = std::move(work)] { RunHere(effort, work); }, errand_);
  }

  // Its effort is a guess. Where it would hold up a caller or run without a seat, it is only tried.
  absl::Status RunUserKernel(UserKernel work) {
    const Effort effort = EffortOf(work);
    const bool is_tried = IsForCaller(effort);
    if (is_tried && (!BeginsInCaller() || TryHere(work, effort))) return absl::OkStatus();
    return Enqueue(
        [this, effort, is_tried, work = std::move(work)] {
          if (!is_tried && effort <= kBriefEffort && TryHere(work, effort)) return;
          RunHere(std::numeric_limits<Effort>::infinity(),
                  [&](const Crew& crew) { RunRoutine(work, crew); });
        },
        errand_);
  }

  bool TryHere(const UserKernel& work, Effort effort) {
    bool has_ended = true;
    RunHere(effort, [&](const Crew& crew) { has_ended = TryRoutine(work, crew, effort); });
    return has_ended;
  }

  void RunHere(Effort effort, absl::FunctionRef<void(const Crew&)> work) {
    if (halted_) return;
    const Meter::Lap lap(&Meter::running);
    if (effort > kBriefEffort || (effort > kUnsharedEffort && pool_.IsFreeFor(*share_))) {
      return work(Crew{&pool_, *share_, halted_});
    }
    pool_.RunBrief({*share_, halted_}, [&] { work(Crew{nullptr, *share_, halted_}); });
  }

  void Execute(const Routine& routine, const Crew& crew) const {
    std::visit(
        [&]<class Work>(const Work& work) {
          if constexpr (std::is_same_v<Work, Matmul>) {
            RunRoutine(work, crew, blas_);
          } else {
            RunRoutine(work, crew);
          }
        },
        routine);
  }

  absl::Status Enqueue(Task task, const std::shared_ptr<Errand>* errand = nullptr) {
    if (!worker_.joinable())
      ARRAYD_RETURN_IF_ERROR(model::StartThread(worker_, "a stream", [this] { Serve(); }));
    // Waiting for half the queue spares the worker a wake-up call after every task.
    if (!progress_->Reached(submitted_ - kMaxQueuedTasks + 1)) {
      progress_->WaitFor(submitted_ - kMaxQueuedTasks / 2, interrupted_);
    }
    ++submitted_;
    {
      const std::lock_guard lock(mutex_);
      queue_.push_back({std::move(task), meter_, errand != nullptr ? *errand : nullptr});
    }
    queued_.notify_one();
    return absl::OkStatus();
  }

  void Serve() {
    while (true) {
      std::unique_lock lock(mutex_);
      queued_.wait(lock, [&] { return closing_ || !queue_.empty(); });
      if (queue_.empty()) return;
      Queued next = std::move(queue_.front());
      queue_.pop_front();
      const bool begins = Begins(next);
      lock.unlock();
      const int64_t count = begins ? RunQueued(next) : 1;
      if (!running_.empty()) {
        lock.lock();
        running_.clear();
        halted_ = cancelled_;
        lock.unlock();
      }
      progress_->Advance(count);
    }
  }

  // Returns how many tasks it has run.
  int64_t RunQueued(Queued& queued) {
    const Meter::Scope metered(queued.meter.get());
    if (auto* kernel = std::get_if<Launched>(&queued.task)) {
      return RunWithFollowers(*kernel, queued.meter);
    }
    std::get<std::function<void()>>(queued.task)();
    return 1;
  }

  // Runs `first`, with the kernels from the head of the queue that make a series with it. Returns
  // how many it has run.
  int64_t RunWithFollowers(Launched& first, const std::shared_ptr<Meter>& first_meter) {
    Series series;
    if (!series.Add(first)) {
      RunHere(EffortOf(*first.schedule, first.arguments),
              [&](const Crew& crew) { RunKernel(*first.schedule, first.arguments, crew); });
      return 1;
    }
    SeriesMeters meters;
    meters.Add(first_meter, series);
    for (std::unique_lock lock(mutex_); !queue_.empty() && !halted_; queue_.pop_front()) {
      Queued& queued = queue_.front();
      auto* next = std::get_if<Launched>(&queued.task);
      // From here on the series is not halted while this one is wanted.
      if (next == nullptr || !Begins(queued)) break;
      lock.unlock();
      const bool joins = series.Add(*next);
      lock.lock();
      if (!joins) {
        if (queued.errand != nullptr) running_.pop_back();
        // The others may have been stopped meanwhile.
        if (IsRunningInVain()) halted_ = true;
        break;
      }
      meters.Add(std::move(queued.meter), series);
    }
    const Meter::Scope metered(meters.whole());
    RunHere(series.effort(), [&](const Crew& crew) { series.Run(crew); });
    meters.Divide();
    return static_cast<int64_t>(series.size());
  }

  ScheduleCache& schedules_;
  RecentSchedules recent_;
  ThreadPool& pool_;
  const Blas* blas_;
  const std::shared_ptr<Share> share_;
  const std::shared_ptr<Progress> progress_ = std::make_shared<Progress>();
  const std::shared_ptr<const Event> always_ready_ =
      std::make_shared<const CpuEvent>(progress_, 0, Timing::kUntimed);
  ScratchSource* scratch_ = nullptr;
  std::shared_ptr<Meter> meter_;
  Effort caller_may_spend_ = 0;
  int64_t columns_in_a_row_ = 0;
  int64_t submitted_ = 0;  // Tasks ever queued. Only the stream's user touches it.
  std::atomic<int64_t> queued_upload_bytes_ = 0;
  const std::shared_ptr<Errand>* errand_ = nullptr;
  const std::atomic<bool>* interrupted_ = nullptr;
  std::atomic<bool> halted_ = false;  // Cuts the running work short. It changes under the lock.

  std::mutex mutex_;
  bool cancelled_ = false;
  // Of the work that the stream's own thread is running. Only that thread changes it.
  std::vector<std::shared_ptr<Errand>> running_;
  std::condition_variable queued_;
  std::deque<Queued> queue_;
  bool closing_ = false;
  std::thread worker_;
};

}  // namespace

std::unique_ptr<Stream> MakeStream(ScheduleCache& schedules, ThreadPool& pool, const Blas* blas,
                                   std::shared_ptr<Share> share) {
  return std::make_unique<CpuStream>(schedules, pool, blas, std::move(share));
}

}  // namespace arrayd::kernels::cpu
