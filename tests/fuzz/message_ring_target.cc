// The input is a client's steps, divided by "\n--\n". The daemon's end of the call is real, and
// sends back each message that it reads. A step is a letter and its bytes:
//
//   r BYTES          Sends them through the ring, or by the call if there is no room
//   c BYTES          Sends them by the call
//   x N BYTES        As r, with the bytes repeated 2^N times; N is a letter, from 'a' for 0
//   t                Takes the answers
//   w                Lets the daemon catch up
//   s AAA BYTES      Scribbles them at an address of three bytes, the lowest first
#include <algorithm>
#include <deque>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "server/transport/carrier.h"
#include "tests/fuzz/target.h"

namespace arrayd::fuzz {
namespace {

using local::MessageRings;
using Next = local::RingReader::Next;

constexpr size_t kMaxSteps = 64;
constexpr size_t kMaxMessageBytes = 2 * local::kMessageRingBytes;
// Scribbling can make a ring whose records never end.
constexpr size_t kMaxReads = 2 * kMaxSteps;

// Plays the client whenever the daemon waits for the call.
class Client final : public transport::Carrier::Stream {
 public:
  Client(std::string_view input, std::shared_ptr<MessageRings> rings)
      : steps_(absl::StrSplit(std::string(input), "\n--\n")), rings_(std::move(rings)) {
    steps_.resize(std::min(steps_.size(), kMaxSteps));
  }

  void SendInitialMetadata() override {}
  bool NextMessageSize(uint32_t* /*size*/) override { return false; }

  bool Read(grpc::ByteBuffer* message) override {
    if (to_daemon_.empty()) {
      Require(scribbled || read_by_daemon == sent.size(), "the daemon sleeps on no message");
    }
    for (bool waits = false; !steps_.empty() && (!waits || to_daemon_.empty());
         steps_.pop_front()) {
      waits = Play(steps_.front());
    }
    if (to_daemon_.empty()) return false;
    const grpc::Slice bytes(to_daemon_.front());
    *message = grpc::ByteBuffer(&bytes, 1);
    to_daemon_.pop_front();
    return true;
  }

  bool Write(const grpc::ByteBuffer& message, grpc::WriteOptions /*options*/) override {
    grpc::Slice bytes;
    Require(message.DumpToSingleSlice(&bytes).ok(), "a message has bytes");
    from_daemon_.emplace_back(bytes.begin(), bytes.end());
    return true;
  }

  void TakeAnswers() {
    while (!scribbled) {
      if (rings_->reader.Peek(heard_) == Next::kInRing) {
        Require(rings_->reader.Take(answers.emplace_back()), "the daemon's records are sound");
      } else if (from_daemon_.empty()) {
        Require(rings_->reader.Sleep(heard_), "the client may sleep");
        return;
      } else {
        if (!from_daemon_.front().empty()) answers.push_back(from_daemon_.front());
        from_daemon_.pop_front();
        ++heard_;
      }
    }
  }

  std::vector<std::string> sent;
  std::vector<std::string> answers;
  size_t read_by_daemon = 0;
  bool scribbled = false;

 private:
  // Returns whether it is the daemon's turn.
  bool Play(const std::string& step) {
    if (step.empty()) return false;
    const std::string bytes = step.substr(1);
    if (step[0] == 'r' || step[0] == 'c') Send(bytes, /*tries_ring=*/step[0] == 'r');
    if (step[0] == 'x' && bytes.size() > 1) {
      std::string repeated = bytes.substr(1);
      for (char n = 'a'; n < bytes[0] && 2 * repeated.size() <= kMaxMessageBytes; ++n) {
        repeated += repeated;
      }
      Send(repeated, /*tries_ring=*/true);
    }
    if (step[0] == 't') TakeAnswers();
    if (step[0] == 's' && bytes.size() > 3) Scribble(bytes);
    return step[0] == 'w';
  }

  void Send(const std::string& message, bool tries_ring) {
    if (message.empty()) return;
    sent.push_back(message);
    const bool in_ring = tries_ring && rings_->writer.Write(message, sent_by_call_);
    if (in_ring && !rings_->writer.TakeWakeRequest()) return;
    rings_->writer.NoteSentByCall(++sent_by_call_);
    to_daemon_.push_back(in_ring ? "" : message);
  }

  void Scribble(const std::string& bytes) {
    const std::span<std::byte> memory = rings_->memory->bytes();
    const auto byte = [&](int at) -> size_t { return static_cast<uint8_t>(bytes[at]); };
    const size_t address = (byte(0) | byte(1) << 8 | byte(2) << 16) % memory.size();
    bytes.copy(reinterpret_cast<char*>(&memory[address]), memory.size() - address, 3);
    scribbled = true;
  }

  std::deque<std::string> steps_;
  const std::shared_ptr<MessageRings> rings_;
  std::deque<std::string> to_daemon_;
  std::deque<std::string> from_daemon_;
  uint32_t sent_by_call_ = 0;
  uint32_t heard_ = 0;
};

}  // namespace

bool Try(std::string_view input) {
  const model::Descriptor memory = Must(local::Ring::Create(MessageRings::kBytes));
  Client client(input, Must(MessageRings::Map(memory, MessageRings::End::kClient)));
  grpc::ServerContext context;
  transport::Carrier carrier(context, client, [] {});
  Must(carrier.Attach(Must(MessageRings::Map(memory, MessageRings::End::kDaemon))));

  for (; client.read_by_daemon < kMaxReads; ++client.read_by_daemon) {
    transport::Carrier::Message next;
    const absl::StatusOr<bool> read = carrier.Read(next);
    Require(read.ok() || client.scribbled, "only scribbling damages the ring");
    if (!read.ok()) return false;
    if (!*read) break;
    const std::string_view message = next.bytes;
    Require(!next.came_by_ring || message.size() < local::kMessageRingBytes,
            "a message is shorter than its ring");
    Require(carrier.Write(grpc::Slice(message.data(), message.size())), "an answer can be sent");
  }
  client.TakeAnswers();
  Require(client.scribbled || client.answers == client.sent,
          "each message comes back once, and in order");
  return !client.sent.empty();
}

}  // namespace arrayd::fuzz
