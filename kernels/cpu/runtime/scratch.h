#pragma once

#include <cstddef>
#include <cstdint>

namespace arrayd::kernels::cpu {

// Working memory from the calling thread's own stack of blocks, which stays warm from one task to
// the next. It is all given back on destruction. Only a thread's newest Scratch may be used.
class Scratch {
 public:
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
  size_t first_block_;
  int64_t first_used_;
};

}  // namespace arrayd::kernels::cpu
