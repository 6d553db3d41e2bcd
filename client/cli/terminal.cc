#include "client/cli/terminal.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "client/cli/text.h"

namespace arrayd::cli {
namespace {

// Signals may reach any of gRPC's threads, so waits look for them this often.
constexpr int kPollMilliseconds = 50;

// The alternate screen, without a cursor and without wrapping.
constexpr std::string_view kEnter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kLeave = "\x1b[?7h\x1b[?25h\x1b[?1049l";

std::atomic<int> stop_signal = 0;
std::atomic<bool> suspend_asked = false;

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool TryWrite(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (count < 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

// One that the parent ignores, as nohup does, stays ignored.
void Handle(int number, void (*handler)(int), int flags) {
  struct sigaction action{};
  sigaction(number, nullptr, &action);
  if (action.sa_handler == SIG_IGN) return;
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigaction(number, &action, nullptr);
}

}  // namespace

void WriteAll(int fd, std::string_view bytes, const std::string& what) {
  if (!TryWrite(fd, bytes)) throw std::system_error(errno, std::generic_category(), what);
}

void Print(std::string_view text) { WriteAll(STDOUT_FILENO, text, "the standard output"); }

void Print(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  Print(text);
}

void Tell(std::string_view text) { TryWrite(STDERR_FILENO, text); }

void Complain(const std::exception& error) {
  const auto* of_file = dynamic_cast<const std::filesystem::filesystem_error*>(&error);
  const std::string message =
      of_file != nullptr ? Plain(of_file->path1().string()) + ": " + of_file->code().message()
                         : PlainMessage(error.what());
  Tell(fmt::format("arrayctl: {}\n", message));
}

std::optional<Screen> ScreenOf(int fd) {
  winsize size{};
  if (ioctl(fd, TIOCGWINSZ, &size) != 0 || Variable("TERM") == "dumb") return std::nullopt;
  if (size.ws_col == 0 || size.ws_row == 0) return Screen{};
  return Screen{size.ws_col, size.ws_row};
}

std::string Styled(Style style, const std::string& text) {
  static const bool kInColor = ScreenOf(STDOUT_FILENO) && Variable("NO_COLOR").empty();
  if (!kInColor || style == Style::kPlain) return text;
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(style), text);
}

void DeferInterrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    Handle(number, [](int caught) { stop_signal = caught; }, SA_RESETHAND | SA_RESTART);
  }
}

void CheckInterrupt() {
  if (stop_signal != 0) throw Interrupted{stop_signal};
}

FullScreen::FullScreen() {
  DeferInterrupts();
  Handle(SIGTSTP, [](int /*caught*/) { suspend_asked = true; }, SA_RESTART);
  Enter();
}

void FullScreen::Enter() {
  size_ = ScreenOf(STDOUT_FILENO).value_or(size_);
  if (termios modes{}; tcgetattr(STDIN_FILENO, &modes) == 0) {
    modes_ = modes;
    modes.c_lflag &= ~(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  }
  TryWrite(STDOUT_FILENO, kEnter);
}

void FullScreen::Leave() {
  TryWrite(STDOUT_FILENO, kLeave);
  if (const auto modes = std::exchange(modes_, std::nullopt)) {
    tcsetattr(STDIN_FILENO, TCSANOW, &*modes);
  }
}

void FullScreen::Draw(const std::vector<std::string>& lines) const {
  std::string frame;
  for (int row = 0; row < size_.rows; ++row) {
    frame += fmt::format("\x1b[{}H\x1b[K{}", row + 1, row < std::ssize(lines) ? lines[row] : "");
  }
  Print(frame);
}

FullScreen::Event FullScreen::Wait(std::chrono::steady_clock::time_point deadline) {
  while (true) {
    const int64_t left =
        (deadline - std::chrono::steady_clock::now()) / std::chrono::milliseconds(1);
    pollfd keyboard{modes_ ? STDIN_FILENO : -1, POLLIN, 0};
    if (poll(&keyboard, 1, std::clamp<int64_t>(left, 0, kPollMilliseconds)) > 0) {
      char key = 0;
      if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q') return Event::kQuit;
    }
    CheckInterrupt();
    if (suspend_asked.exchange(false)) {
      Leave();
      std::raise(SIGSTOP);
      Enter();
      return Event::kRedraw;
    }
    if (const auto size = ScreenOf(STDOUT_FILENO); size && *size != size_) {
      size_ = *size;
      return Event::kRedraw;
    }
    if (left <= 0) return Event::kTime;
  }
}

}  // namespace arrayd::cli
