#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

// Where arrays live and operations run.
//
// An operation runs, and its result lives, on the device of `out`; or else on that of the thread's
// innermost DeviceGuard; or else where its operands are, which for mixed operands is the first GPU
// among them. An operand that lives elsewhere is brought there, and that copy is kept until the
// operand is written.
namespace arrayd {

class Array;
class Session;

namespace client {
class Connection;
struct Access;
}  // namespace client

// The daemon's host or one of its GPUs, as one session sees it. It keeps the session alive.
class Device {
 public:
  // Names no device: only `valid`, `==` and assignment work.
  Device() = default;
  bool valid() const noexcept { return state_ != nullptr; }
  // The devices of two sessions are never equal: compare their UUIDs.
  bool operator==(const Device&) const = default;

  // "cpu" or "cuda:N".
  const std::string& name() const;
  // The hardware, for people.
  const std::string& description() const;
  // How much the daemon may use.
  std::int64_t memory_bytes() const;
  // The same in every process and container, which a GPU's ordinal is not.
  const std::string& uuid() const;
  bool is_host() const;
  // The N of "cuda:N", as the daemon counts; 0 for the host.
  int ordinal() const;
  // Whether this process can map the device's arrays: see mapping.h.
  bool can_map() const;

  // The same session, but its new arrays lie on this device, whatever guard there is.
  Session session() const;
  // Session::stats, with the figures of this device.
  std::map<std::string, std::int64_t> stats() const;

 private:
  friend struct client::Access;

  std::shared_ptr<client::Connection> state_;
  std::uint32_t position_ = 0;
};

// An argument that is a device, or the name of one in the session of the array beside it.
class Place {
 public:
  Place(Device device) : device_(std::move(device)) {}  // NOLINT(google-explicit-constructor)
  template <std::convertible_to<std::string_view> Name>
  Place(const Name& name) : name_(std::string_view(name)), named_(true) {}  // NOLINT(google-*)

 private:
  friend struct client::Access;

  Device device_;
  std::string name_;
  bool named_ = false;
};

// While it lives, this thread's operations in the device's session run on that device, and new
// arrays that name no device lie there. Guards nest, and each ends on the thread that made it.
class DeviceGuard {
 public:
  explicit DeviceGuard(Device device);
  ~DeviceGuard();
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;

 private:
  friend struct client::Access;

  Device device_;
  DeviceGuard* outer_;
};

// Waits until the elements are complete on `place`, and throws the error that they hold, if any.
// Returns `array` itself if it lives there, and otherwise a copy, which shares nothing with it.
Array force(const Array& array, const Place& place);

// `array.clone(place)`, whose type it has: an Array or a TypedArray.
template <class Cloneable>
auto clone(const Place& place, const Cloneable& array) -> decltype(array.clone(place)) {
  return array.clone(place);
}

// Never copies: returns `array` itself, or throws ErrorKind::unsupported if `place` cannot reach
// its memory.
Array move_to(const Array& array, const Place& place);

// Whether work on either can use the other's memory with no copy.
bool memory_accessible(const Device& a, const Device& b);
bool memory_accessible(const Array& a, const Array& b);

}  // namespace arrayd
