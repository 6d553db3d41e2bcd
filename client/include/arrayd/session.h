#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "arrayd/array.h"
#include "arrayd/connect_options.h"
#include "arrayd/device.h"
#include "arrayd/dtype.h"
#include "arrayd/named.h"
#include "arrayd/operand.h"
#include "arrayd/pool.h"
#include "arrayd/shape.h"
#include "arrayd/stream.h"

namespace arrayd {

namespace client {
class Connection;
}  // namespace client

// Elements that lie next to each other in host memory: a span, a vector, an array.
template <class Host>
concept HostElements = requires(const Host& host) {
  std::size(host);
  requires Element<std::remove_cvref_t<decltype(*std::data(host))>>;
};

// A connection to a daemon, and the arrays made through it. It ends when the last copy of it and
// the last of its arrays, streams and events are gone, or when the process exits. It first waits
// for its writes and uploads, and prints the failures that nobody saw. The daemon drops its other
// work.
//
// In a forked child it opens a connection of its own at its first use. Its streams and pools work
// there, and so do the arrays that the parent has attached or published, and their views. The
// parent's other arrays and its events throw, and nothing that the child drops harms the parent.
class Session {
 public:
  // Names no session: only `valid`, `==` and assignment work.
  Session() = default;
  bool valid() const noexcept { return state_ != nullptr; }
  // Whether they are one connection, whichever devices they put new arrays on.
  bool operator==(const Session& other) const noexcept { return state_ == other.state_; }

  // Where the daemon listens; for a private daemon, its own socket.
  const std::string& address() const;
  const std::string& daemon_version() const;
  // Who the daemon takes this client for.
  const std::string& tenant() const;

  // The session's default device, and then the daemon's others: the host and all its GPUs.
  std::vector<Device> devices() const;
  // The one called "cpu" or "cuda:N".
  Device device(std::string_view name) const;
  // Where new arrays lie: the device that gave this Session, if one did; or else that of the
  // thread's innermost DeviceGuard; or else the default.
  Device device() const;

  // A new pool. Without a limit it only counts.
  Pool pool(std::string_view name, std::optional<std::int64_t> limit_bytes = {}) const;

  // New arrays. `order` is c or fortran.

  Array empty(const Shape& shape, DType dtype = DType::float64, Order order = Order::c,
              const Pool& pool = {}) const;
  Array zeros(const Shape& shape, DType dtype = DType::float64, Order order = Order::c,
              const Pool& pool = {}) const;
  Array ones(const Shape& shape, DType dtype = DType::float64, Order order = Order::c,
             const Pool& pool = {}) const;
  // Without a dtype, a weak value gives bool, int64, float64 or complex128.
  Array full(const Shape& shape, const Scalar& value, std::optional<DType> dtype = {},
             Order order = Order::c, const Pool& pool = {}) const;
  Array arange(const Scalar& stop, std::optional<DType> dtype = {}) const {
    return arange(0, stop, 1, dtype);
  }
  Array arange(const Scalar& start, const Scalar& stop, const Scalar& step = 1,
               std::optional<DType> dtype = {}, const Pool& pool = {}) const;
  // Zeros on the daemon's host, in memory that this process can map and fill: see mapping.h.
  Array shared_array(const Shape& shape, DType dtype = DType::float64,
                     Order order = Order::c) const;

  // Arrays made of host memory, which is dense, in `order`, and exactly as long as `shape` needs.
  // These have consumed it when they return.

  Array from_host(std::span<const std::byte> bytes, DType dtype, const Shape& shape,
                  Order order = Order::c, const Pool& pool = {}) const;
  template <HostElements Host>
  Array from_host(const Host& host, const Shape& shape, Order order = Order::c,
                  const Pool& pool = {}) const {
    return from_host(bytes_of(host), dtype_in<Host>, shape, order, pool);
  }
  template <HostElements Host>
  Array from_host(const Host& host) const {
    return from_host(host, Shape(std::size(host)));
  }
  // `from_host({1., 2.})`, `from_host({1, 2, 3, 4}, {2, 2})` and `from_host({{1, 2}, {3, 4}})`.
  template <Element T>
  Array from_host(std::initializer_list<T> elements) const {
    return from_host(std::span(elements));
  }
  template <Element T>
  Array from_host(std::initializer_list<T> elements, const Shape& shape) const {
    return from_host(std::span(elements), shape);
  }
  template <Element T>
  Array from_host(std::initializer_list<std::initializer_list<T>> rows) const {
    std::vector<std::span<const std::byte>> bytes;
    for (const std::initializer_list<T>& row : rows) bytes.push_back(bytes_of(row));
    return from_rows(bytes, dtype_of<T>);
  }

  // These return at once, and keep the owner until they are done with the host memory, which must
  // not change meanwhile. Without an owner they block as from_host does.

  Array from_host_async(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                        DType dtype, const Shape& shape, Order order = Order::c,
                        const Stream& stream = {}, const Pool& pool = {}) const;
  template <HostElements Host>
  Array from_host_async(const std::shared_ptr<Host>& host, const Shape& shape,
                        Order order = Order::c, const Stream& stream = {},
                        const Pool& pool = {}) const {
    const auto bytes = host ? bytes_of(*host) : std::span<const std::byte>();
    return from_host_async(bytes, host, dtype_in<Host>, shape, order, stream, pool);
  }
  template <Element T>
  Array from_host_async(std::vector<T> host, const Shape& shape, Order order = Order::c,
                        const Stream& stream = {}, const Pool& pool = {}) const {
    return from_host_async(std::make_shared<std::vector<T>>(std::move(host)), shape, order, stream,
                           pool);
  }

  // Named arrays: see Array::publish.

  // The array itself, not a copy. It stays whatever later happens to its name.
  Array::Part attach(std::string_view name, const AttachOptions& options = {}) const;
  // Removes a name of this tenant, and what was persisted under it.
  void unpublish(std::string_view name) const;
  // What this tenant may attach, by owner and then by name.
  std::vector<NamedArray> published() const;

  // Opens a new stream.
  Stream stream() const;
  // Where this thread's work goes: the innermost StreamGuard's stream, or else the session's own.
  Stream current_stream() const;

  // Sends queued operations now, and not within a millisecond. Does not wait for their results.
  void flush() const;
  // Blocks until everything sent so far, to any stream, is computed. Throws the failed writes that
  // no read has thrown, one array's at each call.
  void synchronize() const;
  // Stops the work that has not ended. Its results hold an error of kind `cancelled`.
  void cancel() const;
  // Ends the session now, as dropping its last copy and array would. Later uses throw, also those
  // that other threads are waiting in. Closing it again does nothing.
  void close() const;
  // From now on, a session that is lost, as when the daemon restarts, connects again at its next
  // use. A named array comes back if the daemon has all of it that this client may have seen; any
  // other throws. Does nothing with a private daemon, or if ConnectOptions::reconnect is off.
  void reopen_when_lost() const;

  // The daemon's counters by name, such as "kernels_launched". Those that differ between devices
  // are of `device()`. Starts no pending work.
  std::map<std::string, std::int64_t> stats() const;

 private:
  friend struct client::Access;

  template <class Host>
  static constexpr DType dtype_in =
      dtype_of<std::remove_cvref_t<decltype(*std::data(std::declval<const Host&>()))>>;

  static std::span<const std::byte> bytes_of(const HostElements auto& host) {
    return std::as_bytes(std::span(std::data(host), std::size(host)));
  }

  Array from_rows(std::span<const std::span<const std::byte>> rows, DType dtype) const;

  std::shared_ptr<client::Connection> state_;
  std::optional<std::uint32_t> device_;
};

// Opens a session with the daemon at `address`: "unix:PATH", "HOST:PORT", or "private", which
// starts a daemon that ends with the session or the process. That daemon is the program `arrayd`
// beside the running one, or else on PATH.
//
// An empty address means $ARRAYD_ADDRESS, or else the system socket.
Session connect(std::string_view address = {}, const ConnectOptions& options = {});

}  // namespace arrayd
