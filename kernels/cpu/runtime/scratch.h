#pragma once

#include <cstddef>
#include <cstdint>

namespace arrayd::kernels::cpu {

// Working memory from the calling thread's own block, and beyond that from blocks that all threads
// share. Both stay warm from one task to the next. It is all given back on destruction. Only a
// thread's newest Scratch may be used. To hold much of it between tasks takes an Allowance.
class Scratch {
 public:
  static constexpr int64_t kOwnBytes = 128 << 10;

  // Frees the shared blocks that are not in use.
  static void Trim();

  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  // Aligned to a cache line, and followed by one more that loops may overrun.
  std::byte* Take(int64_t bytes);

  template <class T>
  T* TakeArray(int64_t count) {
    return reinterpret_cast<T*>(Take(count * sizeof(T)));
  }

 private:
  struct Stack;

  Stack& stack_;
  size_t first_blocks_;
  int64_t first_used_;
};

}  // namespace arrayd::kernels::cpu
