// Devices, the choice among them, and moving arrays between them.
#include "client/src/array/places.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "client/src/array/access.h"
#include "client/src/ops/lines.h"
#include "client/src/transport/connection.h"
#include "client/src/transport/errors.h"

namespace arrayd {
namespace {

using client::Access;
using client::ArrayState;
using client::Connection;
using client::DeviceInfo;
using client::Throw;

constexpr std::string_view kHostName = "cpu";

thread_local DeviceGuard* innermost_guard = nullptr;

const DeviceInfo& InfoAt(const Connection& connection, uint32_t position) {
  const std::vector<DeviceInfo>& devices = connection.welcome().devices;
  if (position < devices.size()) return devices[position];
  Throw("device", model::ErrorKind::kConnection, "the daemon has restarted without this device");
}

const DeviceInfo& InfoOf(std::string_view caller, const Device& device) {
  return InfoAt(*Access::State(caller, device), Access::Position(device));
}

bool IsHost(const Connection& connection, uint32_t position) {
  return InfoAt(connection, position).name == kHostName;
}

// Whether `later`, an operand, draws an operation away from the device chosen so far.
bool Outranks(const client::Home& later, const Connection& connection, uint32_t chosen) {
  return later.device != chosen && IsHost(connection, chosen);
}

// Unlike a clone, this leaves the daemon a copy to keep.
void Bring(const Array& array, const Device& device) {
  const ArrayState& state = *Access::State("force", array);
  model::Operation operation{.action = model::action::Wait{},
                             .operands = {state.operand()},
                             .stream = CurrentStream(*state.connection),
                             .device = Access::Position(device)};
  state.connection->Ask(operation, state.buffer());
}

Array CopyInCOrder(const Array& array, const Device& device) {
  if (device.session() == array.session()) return array.copy();
  std::vector<std::byte> bytes(array.nbytes());
  array.get(bytes);
  return device.session().from_host(bytes, array.dtype(), array.shape());
}

}  // namespace

namespace client {

Device Access::DeviceAt(std::shared_ptr<Connection> connection, uint32_t position) {
  auto device = Wrap<Device>(std::move(connection));
  device.position_ = position;
  return device;
}

Session Access::SessionOn(std::shared_ptr<Connection> connection, uint32_t position) {
  auto session = Wrap<Session>(std::move(connection));
  session.device_ = position;
  return session;
}

Device Access::Resolve(std::string_view caller, const Place& place, const Array& beside) {
  const auto& connection = State(caller, beside)->connection;
  if (place.named_) return Wrap<Session>(connection).device(place.name_);
  State(caller, place.device_);
  return place.device_;
}

std::optional<uint32_t> Access::GuardedDevice(const Connection& connection) {
  for (const DeviceGuard* guard = innermost_guard; guard != nullptr; guard = guard->outer_) {
    if (guard->device_.state_.get() == &connection) return guard->device_.position_;
  }
  return std::nullopt;
}

Placement::Placement(std::string_view caller, const Session& session)
    : connection_(Access::State(caller, session)),
      fixed_(Access::Position(session)),
      implied_(connection_->welcome().default_device),
      chosen_(implied_) {}

void Placement::Add(const Home& operand) {
  if (Outranks(operand, *connection_, chosen_)) chosen_ = operand.device;
}

uint32_t Placement::device() const {
  return fixed_ ? *fixed_ : Access::GuardedDevice(*connection_).value_or(chosen_);
}

uint32_t Placement::Apply(model::Operation& operation) const {
  const uint32_t position = device();
  if (position != implied_) operation.device = position;
  return position;
}

const Array& Leading(const Array& a, const Array& b) {
  const ArrayState& first = *Access::Glance("device", a);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it chooses, as std::max does.
  return Outranks(*Access::Glance("device", b), *first.connection, first.device) ? b : a;
}

Session SessionBeside(const Array& a) {
  const ArrayState& state = *Access::Glance("session", a);
  return Access::SessionOn(state.connection, Placement(state).device());
}

bool IsPlaced(const Session& session) { return Access::Position(session).has_value(); }

}  // namespace client

const std::string& Device::name() const { return InfoOf("name", *this).name; }
const std::string& Device::description() const { return InfoOf("description", *this).description; }
std::int64_t Device::memory_bytes() const { return InfoOf("memory_bytes", *this).memory_bytes; }
const std::string& Device::uuid() const { return InfoOf("uuid", *this).uuid; }
bool Device::is_host() const { return IsHost(*Access::State("is_host", *this), position_); }

int Device::ordinal() const {
  const std::string_view text = InfoOf("ordinal", *this).name;
  int number = 0;
  if (const size_t colon = text.find(':'); colon != std::string_view::npos) {
    std::from_chars(text.data() + colon + 1, text.data() + text.size(), number);
  }
  return number;
}

Session Device::session() const {
  return Access::SessionOn(Access::State("session", *this), position_);
}

std::map<std::string, std::int64_t> Device::stats() const { return session().stats(); }

DeviceGuard::DeviceGuard(Device device) : device_(std::move(device)), outer_(innermost_guard) {
  Access::State("DeviceGuard", device_);
  innermost_guard = this;
}

// A guard on the heap or in an optional need not be the innermost when it goes.
DeviceGuard::~DeviceGuard() {
  DeviceGuard** link = &innermost_guard;
  while (*link != nullptr && *link != this) link = &(*link)->outer_;
  if (*link == this) *link = outer_;
}

std::vector<Device> Session::devices() const {
  const client::Welcome& welcome = Access::State("devices", *this)->welcome();
  std::vector<Device> all(welcome.devices.size());
  for (uint32_t i = 0; i < all.size(); ++i) all[i] = Access::DeviceAt(state_, i);
  const auto first = all.begin() + welcome.default_device;
  std::rotate(all.begin(), first, first + 1);
  return all;
}

Device Session::device(std::string_view name) const {
  std::string known;
  for (const Device& device : devices()) {
    if (device.name() == name) return device;
    known += fmt::format("{}'{}'", known.empty() ? "" : ", ", device.name());
  }
  Throw("device", model::ErrorKind::kValue,
        fmt::format("no device '{}': the daemon has {}", name, known));
}

Device Session::device() const {
  return Access::DeviceAt(state_, client::Placement("device", *this).device());
}

Device Array::device() const {
  const ArrayState& state = *Access::Glance("device", *this);
  return Access::DeviceAt(state.connection, state.device);
}

Session Array::session() const {
  const ArrayState& state = *Access::Glance("session", *this);
  return Access::SessionOn(state.connection, state.device);
}

Array Array::clone(const Place& place) const {
  const Device target = Access::Resolve("clone", place, *this);
  const DeviceGuard guard(target);
  const model::Layout& layout = client::LayoutOf("clone", *this);
  // Order::keep would put a broadcast axis innermost, between the components of a vector.
  const bool is_broadcast = std::ranges::count(layout.strides, 0) > 0;
  if (target.session() == session() && !is_broadcast) return copy(Order::keep);
  const model::Axes order = model::MemoryOrder(layout.shape, std::array{&layout.strides});
  const std::vector<int64_t> axes(order.begin(), order.end());
  return client::Untransposed(CopyInCOrder(transpose(axes), target), axes);
}

Array force(const Array& array, const Place& place) {
  const Device target = Access::Resolve("force", place, array);
  const bool stays = target == array.device();
  if (!stays && target.session() == array.session()) Bring(array, target);
  Array result = stays ? array : array.clone(target);
  result.wait();
  return result;
}

Array move_to(const Array& array, const Place& place) {
  const Device target = Access::Resolve("move_to", place, array);
  if (memory_accessible(array.device(), target)) return array;
  Throw("move_to", model::ErrorKind::kUnsupported,
        fmt::format("a move from {} to {}{} is not supported, for it needs a copy: use clone",
                    array.device().name(), target.name(),
                    target.session() == array.session() ? "" : " of another session"));
}

bool memory_accessible(const Device& a, const Device& b) {
  Access::State("memory_accessible", a);
  Access::State("memory_accessible", b);
  return a == b;
}

bool memory_accessible(const Array& a, const Array& b) {
  return memory_accessible(a.device(), b.device());
}

}  // namespace arrayd
