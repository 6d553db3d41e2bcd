#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "arrayd/connect_options.h"
#include "client/src/transport/channel.h"
#include "client/src/transport/patience.h"
#include "proto/model/address.h"

namespace arrayd::cli {

// Makes calls that block, one at a time, over a connection of its own. Failures throw Error.
class Caller {
 public:
  using Message = google::protobuf::MessageLite;

  // One call. Only the wait for its first answer is limited in time.
  class Stream {
   public:
    Stream(Caller& caller, const char* method);
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    ~Stream();

    void Send(const Message& message, bool last = false);
    // False if the call has ended well instead.
    bool Receive(Message& message);
    // Waits for its end, and expects no further answer.
    void Finish();

   private:
    class Call;
    struct State;

    void Await(absl::FunctionRef<bool()> is_ready);

    Caller& caller_;
    std::optional<client::Patience> patience_;
    std::shared_ptr<State> state_;
  };

  Caller(const model::Address& address, const ConnectOptions& options, bool proves_identity);

  // One request and one answer.
  void Ask(const char* method, const Message& request, Message& response);
  template <class Response>
  Response Ask(const char* method, const Message& request) {
    Response response;
    Ask(method, request, response);
    return response;
  }

 private:
  // Gives the metadata of the next call.
  absl::StatusOr<client::Credentials::Metadata> Connect();
  [[noreturn]] void Fail(const absl::Status& failure) const;

  std::string address_;
  std::chrono::milliseconds patience_;
  client::Credentials credentials_;
  client::Channel channel_;
  bool needs_ticket_;
  bool was_answered_ = false;
};

}  // namespace arrayd::cli
