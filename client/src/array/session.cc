#include "arrayd/session.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/array/pending.h"
#include "client/src/transport/connection.h"
#include "client/src/transport/credentials.h"
#include "client/src/transport/default_address.h"
#include "client/src/transport/errors.h"
#include "proto/model/infer.h"
#include "proto/model/protocol.h"

namespace arrayd {
namespace {

using client::Access;
using client::Check;
using client::ToModel;

// A name can hold any byte, but a string on the wire must be valid text.
std::string Printable(std::string_view name) {
  std::string text(name);
  std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

ConnectOptions Completed(ConnectOptions options) {
  // As good as for ever, and safe to add to a clock.
  constexpr std::chrono::milliseconds kLongest = std::chrono::years(10);
  for (auto* timeout :
       {&options.connect_timeout, &options.keepalive_interval, &options.keepalive_timeout}) {
    if (timeout->count() <= 0) {
      client::Throw("connect", model::ErrorKind::kValue, "timeouts and intervals must be positive");
    }
    *timeout = std::min(*timeout, kLongest);
  }
  if (options.client_name.empty()) options.client_name = program_invocation_short_name;
  options.client_name = Printable(options.client_name);
  options.device = Printable(options.device);
  return options;
}

Array Filled(std::string_view caller, const Session& session, const Shape& shape,
             const std::optional<model::Scalar>& value, model::DType dtype, Order order,
             const Pool& pool) {
  const client::Placement placement(caller, session);
  const model::ArraySpec spec{dtype, ToModel(shape), client::DenseOrder(caller, order)};
  model::Operation operation{.action = model::action::Fill{spec},
                             .pool = ChosenPool(caller, *placement.connection(), pool)};
  if (value) {
    Check(caller, ToElement(*value, dtype).status());
    operation.operands.emplace_back(*value);
  }
  return MakeArray(placement, operation, Check(caller, DenseLayout(dtype, spec.shape, spec.order)));
}

std::shared_ptr<client::StreamState> OwnStream(
    const std::shared_ptr<client::Connection>& connection) {
  auto state = std::make_shared<client::StreamState>();
  state->connection = connection;
  return state;
}

}  // namespace

std::string_view client::DefaultAddress() {
  const char* variable = std::getenv("ARRAYD_ADDRESS");
  return variable != nullptr && *variable != '\0' ? variable : model::kSystemAddress;
}

Session connect(std::string_view address, const ConnectOptions& options) {
  ConnectOptions completed = Completed(options);
  const bool by_default = address.empty();
  if (by_default) address = client::DefaultAddress();

  std::unique_ptr<client::PrivateDaemon> daemon;
  if (address == "private") {
    client::RunBlocking(completed, [&] {
      daemon = Check("cannot start a private daemon", client::PrivateDaemon::Start(completed));
    });
  } else {
    client::TakeCredentialsFromEnvironment(completed);
  }
  const model::Address parsed =
      daemon ? daemon->address()
             : Check(by_default ? "ARRAYD_ADDRESS" : "connect", model::ParseAddress(address));
  return Access::Wrap<Session>(client::Connection::Open(parsed, completed, std::move(daemon)));
}

const std::string& Session::address() const { return Access::State("address", *this)->address(); }

const std::string& Session::daemon_version() const {
  return Access::State("daemon_version", *this)->welcome().daemon_version;
}

const std::string& Session::tenant() const {
  return Access::State("tenant", *this)->welcome().tenant;
}

Array Session::empty(const Shape& shape, DType dtype, Order order, const Pool& pool) const {
  return Filled("empty", *this, shape, std::nullopt, ToModel(dtype), order, pool);
}

Array Session::zeros(const Shape& shape, DType dtype, Order order, const Pool& pool) const {
  return Filled("zeros", *this, shape, model::Scalar{false}, ToModel(dtype), order, pool);
}

Array Session::ones(const Shape& shape, DType dtype, Order order, const Pool& pool) const {
  return Filled("ones", *this, shape, model::Scalar{true}, ToModel(dtype), order, pool);
}

Array Session::full(const Shape& shape, const Scalar& value, std::optional<DType> dtype,
                    Order order, const Pool& pool) const {
  const model::Scalar scalar = ToModel(value);
  return Filled("full", *this, shape, scalar, dtype ? ToModel(*dtype) : DefaultType(scalar), order,
                pool);
}

Array Session::arange(const Scalar& start, const Scalar& stop, const Scalar& step,
                      std::optional<DType> dtype, const Pool& pool) const {
  const client::Placement placement("arange", *this);
  const auto [range, first, second] =
      Check("arange", InferRange(ToModel(start), ToModel(stop), ToModel(step), ToModel(dtype)));
  model::Operation operation{
      .action = range, .operands = {first, second}, .pool = ChosenPool("arange", *state_, pool)};
  return MakeArray(placement, operation,
                   Check("arange", DenseLayout(range.dtype, model::Dims{range.count})));
}

Pool Session::pool(std::string_view name, std::optional<std::int64_t> limit_bytes) const {
  const model::action::OpenPool open{Printable(name), limit_bytes};
  Check("pool", model::CheckPool(open));
  auto state = std::make_shared<client::PoolState>();
  state->connection = Access::State("pool", *this);
  state->name = name;
  state->limit_bytes = limit_bytes;
  state->handle = state_->OpenPool(open);
  return Access::Wrap<Pool>(std::move(state));
}

Session Pool::session() const {
  return Access::Wrap<Session>(Access::State("session", *this)->connection);
}

const std::string& Pool::name() const { return Access::State("name", *this)->name; }

std::optional<std::int64_t> Pool::limit_bytes() const {
  return Access::State("limit_bytes", *this)->limit_bytes;
}

std::map<std::string, std::int64_t> Pool::stats() const {
  const client::PoolState& pool = *Access::State("stats", *this);
  model::Operation operation{.action = model::action::Stats{}, .pool = pool.handle};
  return pool.connection->Ask(operation)->completion.stats;
}

Stream Session::stream() const {
  auto state = OwnStream(Access::State("stream", *this));
  state->handle = state_->OpenStream();
  return Access::Wrap<Stream>(std::move(state));
}

Stream Session::current_stream() const {
  const Stream* guarded = Access::GuardedStream(*Access::State("current_stream", *this));
  return guarded != nullptr ? *guarded : Access::Wrap<Stream>(OwnStream(state_));
}

void Session::flush() const { Access::State("flush", *this)->Flush(); }

void Session::synchronize() const {
  SettleAllPending(*Access::State("synchronize", *this));
  state_->Synchronize(std::nullopt);
}

void Session::cancel() const { Access::State("cancel", *this)->CancelWork(); }

void Session::close() const { Access::State("close", *this)->Close(); }

void Session::reopen_when_lost() const {
  Access::State("reopen_when_lost", *this)->ReopenWhenLost();
}

std::map<std::string, std::int64_t> Session::stats() const {
  model::Operation operation{.action = model::action::Stats{}};
  client::Placement("stats", *this).Apply(operation);
  return state_->Ask(operation)->completion.stats;
}

}  // namespace arrayd
