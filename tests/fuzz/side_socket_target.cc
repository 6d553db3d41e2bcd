// The input is requests, divided by "\n--\n", which go to a real side socket in a folder of its
// own. Each is a letter for every descriptor to send along, a colon, and the packet. In that, $MINE
// and $BOBS stand for the ids of two sessions, and $TOKEN for the token that the second one needs.
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <fstream>
#include <thread>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "proto/local/ring.h"
#include "server/transport/batches.h"
#include "server/transport/side_socket.h"
#include "tests/fuzz/batch_text.h"
#include "tests/fuzz/engine.h"
#include "tests/harness/temp_folder.h"

namespace arrayd::fuzz {
namespace {

constexpr size_t kMaxRequests = 8;
constexpr size_t kMaxDescriptors = 4;
constexpr size_t kKindOffset = 6;
constexpr int64_t kRingBytes = 8192;
constexpr std::chrono::milliseconds kPatience{20'000};

model::Descriptor DescriptorFor(char letter) {
  if (letter == 'r') return Must(local::Ring::Create(kRingBytes));
  if (letter == 'p') {
    std::array<int, 2> ends{};
    Require(pipe(ends.data()) == 0, "a pipe can be made");
    close(ends[1]);
    return model::Descriptor(ends[0]);
  }
  // A memfd with the seals that the letter's bits name.
  model::Descriptor memory(memfd_create("fuzz", MFD_ALLOW_SEALING));
  Require(ftruncate(memory.get(), kRingBytes) == 0, "a memfd can be made");
  fcntl(memory.get(), F_ADD_SEALS, letter & 0x1f);
  return memory;
}

void Send(int socket, std::string packet, std::string_view letters) {
  iovec part{packet.data(), packet.size()};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  std::vector<model::Descriptor> descriptors;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> control{};
  if (!letters.empty()) {
    message.msg_control = control.data();
    message.msg_controllen = CMSG_SPACE(letters.size() * sizeof(int));
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(letters.size() * sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    for (size_t i = 0; i < letters.size(); ++i) {
      const int number = descriptors.emplace_back(DescriptorFor(letters[i])).get();
      std::memcpy(CMSG_DATA(rights) + i * sizeof(int), &number, sizeof(int));
    }
  }
  Require(sendmsg(socket, &message, MSG_NOSIGNAL) >= 0, "a request can be sent");
}

// Returns whether it was granted.
bool Ask(const std::string& socket_path, const std::string& packet, std::string_view letters) {
  const local::Endpoint endpoint = Must(local::Endpoint::For(local::SidePath(socket_path)));
  Require(endpoint.Connect() == 0, "the side socket listens");
  Send(endpoint.socket.get(), packet, letters.substr(0, kMaxDescriptors));
  pollfd answered{endpoint.socket.get(), POLLIN, 0};
  int ready = 0;
  while ((ready = poll(&answered, 1, kPatience.count())) < 0) {
    // libFuzzer's timer has interrupted it.
  }
  Require(ready == 1, "every request is answered");
  const local::Packet answer = Must(local::Receive(endpoint.socket.get()));
  const bool granted = local::StatusOf(answer).ok();
  Require(granted || !answer.descriptor.valid(), "a refusal carries no descriptor");
  return granted;
}

// Returns the id of a session that has mapped an array, as transfer 1.
std::string OpenSession(Engine& engine, transport::Registry& registry, const std::string& tenant) {
  const auto session = Must(session::Session::Open(engine.resources, engine.tenants.Get(tenant),
                                                   [](const model::Completion&) {}));
  v1::Batch batch;
  ParseBatch(R"(operations { results: 1 fill { array { dtype: DTYPE_INT8 shape: 8 } } }
                operations { operands { handle: 1 } completion: 1 map { transfer: 1 } })",
             batch);
  v1::Progress progress;
  Must(transport::ApplyBatch(*session, batch, progress, [] {}));
  Require(session->completions().Settle(std::chrono::minutes(1)), "the array is mapped");
  return Must(registry.Add({.session = session}));
}

int64_t OpenDescriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

// Serves every input, as its threads for closing descriptors outlive it by a second.
struct Daemon {
  Daemon() {
    const std::string token_file = folder.path() + "/tokens";
    std::ofstream(token_file) << token::FormatEntry({"bob", token::Hash(bobs_token)});
    authenticator = Must(auth::Authenticator::Create({.token_file = token_file}, engine.tenants));
    side_socket = Must(transport::SideSocket::Open(socket_path, registry, *authenticator));
  }

  const harness::TempFolder folder;
  const std::string socket_path = folder.path() + "/socket";
  const std::string bobs_token = Must(token::Generate());
  Engine engine;
  transport::Registry registry{engine.resources.timeout};
  std::unique_ptr<auth::Authenticator> authenticator;
  std::unique_ptr<transport::SideSocket> side_socket;
};

// Returns whether every request was granted.
bool Play(Daemon& daemon, std::string_view input) {
  const std::string mine =
      OpenSession(daemon.engine, daemon.registry, auth::TenantOfUid(geteuid()));
  const std::string bobs = OpenSession(daemon.engine, daemon.registry, "bob");

  std::vector<std::string> requests = absl::StrSplit(std::string(input), "\n--\n");
  requests.resize(std::min(requests.size(), kMaxRequests));
  bool all_granted = true;
  for (const std::string& request : requests) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(request, absl::MaxSplits(':', 1));
    const auto& [letters, packet] = parts;
    const bool granted =
        Ask(daemon.socket_path,
            absl::StrReplaceAll(packet,
                                {{"$MINE", mine}, {"$BOBS", bobs}, {"$TOKEN", daemon.bobs_token}}),
            letters);
    if (granted && packet[kKindOffset] != static_cast<char>(local::Kind::kFetchTicket)) {
      Require(packet.ends_with("$MINE") || packet.ends_with("$MINE ") ||
                  packet.ends_with("$BOBS $TOKEN"),
              "a session serves only its own tenant");
    }
    all_granted &= granted;
  }

  daemon.registry.Close(mine);
  daemon.registry.Close(bobs);
  return all_granted;
}

}  // namespace

bool Try(std::string_view input) {
  static Daemon daemon;
  static const int64_t at_rest = OpenDescriptors();
  const bool granted = Play(daemon, input);

  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (memory::Pool* pool : daemon.engine.places.OpenPools()) pool->DropShared();
  while (OpenDescriptors() > at_rest) {
    Require(std::chrono::steady_clock::now() < deadline, "every descriptor is closed");
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  daemon.engine.RequireUnused();
  return granted;
}

}  // namespace arrayd::fuzz
