#include "tests/gpusim/fault.h"

#include <cstdarg>
#include <cstdio>
#include <mutex>

#include "tests/gpusim/counters.h"

namespace arrayd::gpusim {
namespace {

std::mutex last_fault_mutex;
// Never destroyed: the stand-in's threads may outlive main.
std::string& last_fault = *new std::string;

std::string FormatList(const char* format, va_list arguments) {
  char text[2048];
  std::vsnprintf(text, sizeof text, format, arguments);
  return text;
}

}  // namespace

std::string Format(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string text = FormatList(format, arguments);
  va_end(arguments);
  return text;
}

void Fail(CUresult code, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string text = FormatList(format, arguments);
  va_end(arguments);
  throw Fault{code, std::move(text)};
}

void Report(const Fault& fault) {
  if (fault.message.empty()) return;
  const char* name = "";
  cuGetErrorName(fault.code, &name);
  const std::lock_guard lock(last_fault_mutex);
  last_fault = Format("%s: %s", name, fault.message.c_str());
  std::fprintf(stderr, "gpusim: %s\n", last_fault.c_str());
  Count(&GpusimCounters::faults);
}

std::string LastFault() {
  const std::lock_guard lock(last_fault_mutex);
  return last_fault;
}

void ForgetLastFault() {
  const std::lock_guard lock(last_fault_mutex);
  last_fault.clear();
}

}  // namespace arrayd::gpusim
