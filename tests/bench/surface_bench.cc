// The C++ contender of surface_figures.py. Its argument is the daemon's address. It answers each
// line of its input with a number:
//
//   load FOLDER        Takes the inputs from there.
//   answer TEXT        Chooses a case, saves its results in FOLDER/answers, and counts them.
//   time WAITS CALLS   The seconds of that many waits, each after that many calls of the case.
#include <chrono>
#include <iostream>
#include <sstream>

#include "tests/bench/surface_cases.h"

namespace arrayd::bench {
namespace {

void Serve(const Session& session) {
  std::optional<SurfaceCases> cases;
  std::filesystem::path folder;
  std::function<void()> call;
  for (std::string command, rest; std::getline(std::cin >> command >> std::ws, rest);) {
    double answer = 0;
    if (command == "load") {
      folder = rest;
      cases.emplace(session, folder);
    } else if (command == "answer") {
      call = cases.value().Find(rest);
      int count = 0;
      for (const Array& result : call ? cases.value().Answer(call) : std::vector<Array>()) {
        save(folder / "answers" / (std::to_string(count++) + ".npy"), result);
      }
      answer = count;
    } else {
      int waits = 0;
      int calls = 0;
      std::istringstream(rest) >> waits >> calls;
      const auto start = std::chrono::steady_clock::now();
      for (int wait = 0; wait < waits; ++wait) {
        for (int i = 0; i < calls; ++i) call();
        cases.value().Wait();
      }
      answer = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    std::cout << answer << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace arrayd::bench

int main(int argc, char** argv) {
  try {
    arrayd::bench::Serve(arrayd::connect(argc > 1 ? argv[1] : ""));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
