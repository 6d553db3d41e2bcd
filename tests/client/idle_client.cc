// Connects to the address that it is given, prints where that led, and waits to be killed.
#include <arrayd/arrayd.h>
#include <unistd.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const arrayd::Session session = arrayd::connect(argv[1]);
  std::printf("%s\n", session.address().c_str());
  std::fflush(stdout);
  pause();
}
