#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace arrayd::rpc {

// How the daemon fills a ring. An ordinary store must first take its line back from the reader,
// which between cores that share no cache makes a download three times as slow.
inline void CopyUncached(std::span<const std::byte> source, std::byte* target) {
  size_t done = 0;
#ifdef __SSE2__
  constexpr size_t kLine = 64;
  done = std::min(source.size(), -reinterpret_cast<uintptr_t>(target) % kLine);
  std::copy_n(source.data(), done, target);
  for (; source.size() - done >= kLine; done += kLine) {
    const auto* from = reinterpret_cast<const __m128i*>(source.data() + done);
    auto* to = reinterpret_cast<__m128i*>(target + done);
    _mm_stream_si128(to, _mm_loadu_si128(from));
    _mm_stream_si128(to + 1, _mm_loadu_si128(from + 1));
    _mm_stream_si128(to + 2, _mm_loadu_si128(from + 2));
    _mm_stream_si128(to + 3, _mm_loadu_si128(from + 3));
  }
  _mm_sfence();
#endif
  std::copy_n(source.data() + done, source.size() - done, target + done);
}

}  // namespace arrayd::rpc
