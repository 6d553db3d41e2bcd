#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace arrayd {

struct ConnectOptions {
  // For the daemon to answer; a private daemon has as long again to start.
  std::chrono::milliseconds connect_timeout{10'000};
  // A daemon that owes an answer and has been quiet for `keepalive_interval` is asked for a sign of
  // life, and is given up if none comes in `keepalive_timeout`. Long work is never a timeout.
  std::chrono::milliseconds keepalive_interval{2'000};
  std::chrono::milliseconds keepalive_timeout{10'000};
  // For the daemon's log. By default, the name of the program.
  std::string client_name = {};
  // More flags for a private daemon, such as {"--device", "cpu"}.
  std::vector<std::string> daemon_arguments = {};
  // The path of a private daemon's program, in place of the search that `connect` describes.
  std::string daemon_program = {};

  // A bearer token, or else a file that holds one; by default the file $ARRAYD_TOKEN_FILE.
  std::string token = {};
  std::string token_file = {};
  // PEM files. Any of them turns TLS on for a TCP address; by default they are $ARRAYD_TLS_CA,
  // $ARRAYD_TLS_CERT and $ARRAYD_TLS_KEY. The certificate and its key prove who the client is.
  std::string tls_ca = {};
  std::string tls_cert = {};
  std::string tls_key = {};
  // Turns TLS on with the system's authorities, as $ARRAYD_TLS=1 does.
  bool tls = false;
  // Whether to resume the session when its connection breaks, for as long as the daemon keeps it.
  bool reconnect = true;
  // The name that the daemon's certificate must have, where that is not the address's host, as
  // through a tunnel; by default $ARRAYD_TLS_SERVER_NAME.
  std::string tls_server_name = {};
  // The session's default device, "cpu" or "cuda:N". By default the daemon picks the tenant's.
  std::string device = {};

  // These two are for language bindings. They run on the thread that waits, under no lock of the
  // library, and may use the session.

  // Runs each stretch in which a call blocks, and must call `block` once and let its exceptions
  // pass: the place to release an interpreter's lock. A call that only queues work does not come
  // here unless the daemon pushes back. Connecting does, and so does the session's end, in
  // whichever destructor drops the last reference.
  std::function<void(const std::function<void()>& block)> around_blocking = {};
  // Called inside `block` about every 50 ms, except at the session's end. What it throws ends the
  // call. The session works on, and that call never touches the caller's memory again.
  std::function<void()> check_interrupt = {};
};

}  // namespace arrayd
