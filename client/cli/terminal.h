#pragma once

#include <termios.h>

#include <chrono>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace arrayd::cli {

// Throws std::system_error, with `what` for the destination.
void WriteAll(int fd, std::string_view bytes, const std::string& what);
// To the standard output.
void Print(std::string_view text);
void Print(const std::vector<std::string>& lines);
// To the standard error, if it can be written.
void Tell(std::string_view text);
void Complain(const std::exception& error);

struct Screen {
  int columns = 80;
  int rows = 24;

  bool operator==(const Screen&) const = default;
};

// Absent unless `fd` is a terminal that can move its cursor.
std::optional<Screen> ScreenOf(int fd);

// The values are those of the terminal's escape sequences.
enum class Style { kPlain = 0, kBold = 1, kRed = 31, kGreen = 32, kYellow = 33, kCyan = 36 };

// For the standard output. Unchanged if that is no terminal, or if $NO_COLOR is set.
std::string Styled(Style style, const std::string& text);

struct Interrupted {
  int signal;
};

// From now on, the first signal to stop only makes CheckInterrupt throw, so that destructors run.
void DeferInterrupts();
void CheckInterrupt();

// Has the terminal to itself while it lives, and then leaves it as it was.
class FullScreen {
 public:
  FullScreen();
  ~FullScreen() { Leave(); }
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;

  const Screen& size() const { return size_; }
  void Draw(const std::vector<std::string>& lines) const;

  enum class Event { kTime, kRedraw, kQuit };
  Event Wait(std::chrono::steady_clock::time_point deadline);

 private:
  void Enter();
  void Leave();

  Screen size_;
  // Absent if the keyboard is not this program's.
  std::optional<termios> modes_;
};

}  // namespace arrayd::cli
