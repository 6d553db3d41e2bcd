// busy_client ADDRESS churn|endless: works until it is killed, and prints "busy" once it has begun.
#include <cstdio>
#include <exception>
#include <string_view>
#include <vector>

#include "arrayd/arrayd.h"

namespace {

void Announce() {
  std::puts("busy");
  std::fflush(stdout);
}

void Work(const arrayd::Session& session, std::string_view kind) {
  const std::vector<float> host(300'000, 1.0F);
  const arrayd::Array kept = session.from_host(host);
  kept.wait();
  if (kind == "endless") {
    // Hours of work, and enough behind it that the daemon stops reading from this client.
    const arrayd::Array total = kept.broadcast_to({int64_t{1} << 30, kept.size()}).sum();
    session.flush();
    Announce();
    while (true) kept.copy_from(kept + total);
  }
  for (bool first = true;; first = false) {
    (session.from_host(host) * kept).to_vector<float>();
    if (first) Announce();
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 3) Work(arrayd::connect(argv[1]), argv[2]);
  return 2;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
