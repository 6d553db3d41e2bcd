#pragma once

#include <cuda.h>

#include <string>

namespace arrayd::gpusim {

// Thrown wherever a call or a kernel fails, and caught where it becomes a CUresult.
struct Fault {
  CUresult code;
  // Empty for an outcome that a correct program can meet, such as running out of memory.
  std::string message;
};

[[gnu::format(printf, 1, 2)]] std::string Format(const char* format, ...);

[[noreturn, gnu::format(printf, 2, 3)]] void Fail(CUresult code, const char* format, ...);

// Prints, counts and remembers a fault that has a message.
void Report(const Fault& fault);

std::string LastFault();
void ForgetLastFault();

}  // namespace arrayd::gpusim
