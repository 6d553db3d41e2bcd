// Adds 1 to the named array "count" many times, makes a write that fails, and leaves without a
// wait.
#include <arrayd/arrayd.h>

#include <cstdlib>
#include <string_view>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const arrayd::Session session = arrayd::connect(argv[1]);
  const arrayd::Array count = session.attach("count");
  for (int i = 0; i < 200; ++i) count += 1;
  session.zeros(2).put(session.full(1, 9), 1);
  if (std::string_view(argv[2]) == "exit") std::exit(0);  // NOLINT(concurrency-mt-unsafe)
  return 0;
}
