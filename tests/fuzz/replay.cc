// Runs a target on each file of a folder. A seed that is refused has fallen behind its format, and
// would leave the fuzzer with nothing to start from.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "tests/fuzz/target.h"

// NOLINTNEXTLINE(bugprone-exception-escape): an exception fails the test, as it should.
int main(int argc, char** argv) {
  using arrayd::fuzz::Require;
  Require(argc == 2, "the one argument is a folder");
  int seeds = 0;
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    const std::string name = entry.path().filename();
    std::cerr << name << '\n';
    std::ostringstream input;
    input << std::ifstream(entry.path(), std::ios::binary).rdbuf();
    const bool accepted = arrayd::fuzz::Try(input.str());
    if (!name.starts_with("seed-")) continue;
    Require(accepted, "a seed is accepted");
    ++seeds;
  }
  Require(seeds > 0, "there are seeds");
}
