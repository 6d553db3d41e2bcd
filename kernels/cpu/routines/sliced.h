#pragma once

#include <coroutine>
#include <exception>
#include <utility>

namespace arrayd::kernels::cpu {

// A coroutine for long sequential work. It runs a slice at a time, on any thread, from one
// `co_await Pause()` to the next, and may be dropped between two. No Scratch may span a pause.
class Sliced {
 public:
  struct promise_type {
    Sliced get_return_object() { return Sliced(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };

  Sliced(Sliced&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Sliced& operator=(Sliced&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Sliced() {
    if (handle_) handle_.destroy();
  }

  bool done() const { return handle_.done(); }

  // Returns whether more is left.
  bool RunSlice() {
    handle_.resume();
    return !done();
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;

  explicit Sliced(Handle handle) : handle_(handle) {}

  Handle handle_;
};

using Pause = std::suspend_always;

}  // namespace arrayd::kernels::cpu
