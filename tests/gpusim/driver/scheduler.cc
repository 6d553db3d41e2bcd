#include "tests/gpusim/driver/scheduler.h"

#include <algorithm>
#include <new>

#include "tests/gpusim/fault.h"

namespace arrayd::gpusim {
namespace {

// Long runs let one stream get far ahead of another, which is what exposes a missing wait.
constexpr int kOddsOfSwitchingStream = 4;
// A real queue is bounded too; beyond this the device starts without being asked.
constexpr size_t kDeferredOperations = 1024;

thread_local bool in_host_function = false;

}  // namespace

Scheduler::Scheduler(std::mutex& mutex, int devices, uint64_t seed)
    : mutex_(mutex), random_(seed), sticky_errors_(devices, CUDA_SUCCESS) {}

bool Scheduler::InHostFunction() { return in_host_function; }

Mark Scheduler::Enqueue(const std::shared_ptr<Stream>& stream, Operation operation) {
  if (stream->queue.empty()) pending_.push_back(stream);
  const bool is_host_function = operation.is_host_function;
  stream->queue.push_back(std::move(operation));
  Mark mark{stream, ++stream->enqueued};
  if (is_host_function && !host_thread_.joinable()) {
    host_thread_ = std::thread(&Scheduler::ServeHostFunctions, this);
  }
  // The host may wait for a host function without another call to the driver.
  if (is_host_function || stream->queue.size() > kDeferredOperations) Poll(mark);
  return mark;
}

void Scheduler::Wait(const Mark& mark) {
  Lock lock(mutex_, std::adopt_lock);
  while (!mark.Reached()) {
    if (!Step(lock)) progress_.wait(lock);
  }
  lock.release();
}

void Scheduler::Advance(const Mark& mark) {
  Lock lock(mutex_, std::adopt_lock);
  while (!mark.Reached() && Step(lock)) {
  }
  lock.release();
}

bool Scheduler::Poll(const Mark& mark) {
  if (mark.Reached()) return true;
  if (!device_thread_.joinable()) device_thread_ = std::thread(&Scheduler::ServeDevice, this);
  if (mark.position > mark.stream->wanted) {
    mark.stream->wanted = mark.position;
    demand_.notify_one();
    progress_.notify_all();
  }
  return false;
}

std::vector<Mark> Scheduler::Pending(int device) const {
  std::vector<Mark> marks;
  for (const auto& stream : pending_) {
    if (stream->device == device) marks.push_back({stream, stream->enqueued});
  }
  return marks;
}

void Scheduler::Stop() {
  {
    const Lock lock(mutex_);
    stopping_ = true;
  }
  progress_.notify_all();
  demand_.notify_all();
  host_demand_.notify_all();
  if (device_thread_.joinable()) device_thread_.join();
  if (host_thread_.joinable()) host_thread_.join();
  // Operations hold marks, which hold streams.
  for (const auto& stream : pending_) stream->queue.clear();
}

std::shared_ptr<Stream> Scheduler::ChooseStream() {
  const std::shared_ptr<Stream>* chosen = nullptr;
  uint64_t ready = 0;
  for (const auto& stream : pending_) {
    const std::vector<Mark>& after = stream->queue.front().after;
    if (stream->running || !std::all_of(after.begin(), after.end(), std::mem_fn(&Mark::Reached))) {
      continue;
    }
    if (stream == last_chosen_ && !random_.OneIn(kOddsOfSwitchingStream)) return stream;
    if (random_.OneIn(++ready)) chosen = &stream;
  }
  if (chosen == nullptr) return nullptr;
  return last_chosen_ = *chosen;
}

bool Scheduler::Step(Lock& lock) {
  const std::shared_ptr<Stream> stream = device_is_busy_ ? nullptr : ChooseStream();
  if (!stream) return false;
  stream->running = true;
  if (stream->queue.front().is_host_function) {
    at_host_function_.push_back(stream);
    host_demand_.notify_one();
    return true;
  }
  device_is_busy_ = true;
  RunFront(*stream, lock);
  device_is_busy_ = false;
  return true;
}

void Scheduler::RunFront(Stream& stream, Lock& lock) {
  const Operation& operation = stream.queue.front();
  CUresult& sticky_error = sticky_errors_[stream.device];
  if (operation.work && (sticky_error == CUDA_SUCCESS || operation.runs_after_fault)) {
    CUresult result = CUDA_SUCCESS;
    lock.unlock();
    try {
      operation.work();
    } catch (const Fault& fault) {
      Report(fault);
      result = fault.code;
    } catch (const std::bad_alloc&) {
      result = CUDA_ERROR_LAUNCH_FAILED;
      Report({result, "the host ran out of memory"});
    }
    lock.lock();
    if (sticky_error == CUDA_SUCCESS) sticky_error = result;
  }
  stream.queue.pop_front();
  ++stream.completed;
  stream.running = false;
  if (stream.queue.empty()) std::erase_if(pending_, [&](auto& s) { return s.get() == &stream; });
  progress_.notify_all();
}

void Scheduler::ServeDevice() {
  const auto is_wanted = [](const auto& stream) { return stream->wanted > stream->completed; };
  Lock lock(mutex_);
  while (!stopping_) {
    if (std::none_of(pending_.begin(), pending_.end(), is_wanted)) {
      demand_.wait(lock);
    } else if (!Step(lock)) {
      progress_.wait(lock);
    }
  }
}

void Scheduler::ServeHostFunctions() {
  in_host_function = true;
  Lock lock(mutex_);
  while (!stopping_) {
    if (at_host_function_.empty()) {
      host_demand_.wait(lock);
      continue;
    }
    const std::shared_ptr<Stream> stream = std::move(at_host_function_.front());
    at_host_function_.pop_front();
    RunFront(*stream, lock);
  }
}

}  // namespace arrayd::gpusim
