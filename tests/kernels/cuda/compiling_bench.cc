// Prints what the largest users' functions take to compile for an H100. An argument picks by name.
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <regex>

#include "kernels/cuda/compiler/compiler.h"
#include "kernels/cuda/cuda_device.h"
#include "kernels/cuda/user_kernels/function_source.h"
#include "tests/functions/random_function.h"
#include "tests/kernels/cuda/user_functions.h"
#include "tests/kernels/device_fixture.h"

namespace arrayd::kernels::cuda {
namespace {

void Measure(const std::string& name, const ir::Verified& function) {
  const auto seconds = static_cast<rlim_t>(CompilingLimits().processor_time.count() / 1000);
  const rlimit limit{seconds, seconds};
  setrlimit(RLIMIT_CPU, &limit);
  const Compiler compiler = Must(Compiler::Load(/*driver_major=*/13, /*architecture=*/90));
  const Compiled compiled = Must(compiler.Compile(
      SourceOf(function, FrameOf(function), Indexing::kWide), {"--ptxas-options=-v"}));
  std::smatch stack;
  std::regex_search(compiled.log, stack, std::regex("(\\d+) bytes stack frame"));
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("| {} | {} | {:.1f} s | {} MiB | {} KiB | {} B |\n", name,
             function.function().statements.size(),
             static_cast<double>(std::clock()) / CLOCKS_PER_SEC, usage.ru_maxrss >> 10,
             compiled.image.size() >> 10, stack.str(1));
}

}  // namespace
}  // namespace arrayd::kernels::cuda

int main(int argc, char** argv) try {
  namespace cuda = arrayd::kernels::cuda;
  namespace ir = arrayd::ir;
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  fmt::print("| Function | Statements | Processor time | Memory | Code | Stack |\n");
  fmt::print("|---|---|---|---|---|---|\n");
  auto functions = cuda::HardFunctions(ir::kMaxStatements);
  for (int seed = 0; seed < 3; ++seed) {
    functions[fmt::format("random {}", seed)] = arrayd::kernels::Must(ir::Verify(
        ir::RandomFunction(seed, {.statements = 3900, .inexact_ops = true, .faults = true})));
  }
  for (const auto& [name, function] : functions) {
    if (argc > 1 && name != argv[1]) continue;
    // A process for each, since the peak of its memory never falls.
    if (fork() == 0) {
      cuda::Measure(name, *function);
      _exit(EXIT_SUCCESS);
    }
    int ending = 0;
    if (wait(&ending) < 0 || ending != 0)
      fmt::print("| {} | | over the limit, or failed | | | |\n", name);
  }
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
