// An array's own memory in this process.
#include "arrayd/mapping.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <cerrno>
#include <mutex>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "client/src/array/access.h"
#include "client/src/array/pending.h"
#include "client/src/exchange/cuda_driver.h"
#include "client/src/exchange/mapping.h"
#include "client/src/transport/connection.h"
#include "client/src/transport/errors.h"
#include "client/src/transport/fork.h"
#include "proto/local/ring.h"

namespace arrayd {
namespace {

namespace cuda = client::cuda;
using client::Access;
using client::ArrayState;
using client::SharedBuffer;
using client::Throw;

constexpr std::string_view kCaller = "map";

std::shared_ptr<void> MapOnHost(const SharedBuffer& shared) {
  const int descriptor = shared.descriptor.get();
  const absl::Status safe =
      local::CheckSafeToMap("the daemon's memory", shared.descriptor, shared.bytes);
  if (!safe.ok()) Throw(kCaller, model::ErrorKind::kInternal, std::string(safe.message()));
  void* start = mmap(nullptr, shared.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED) {
    const std::string cause = std::generic_category().message(errno);
    Throw(kCaller, model::ErrorKind::kMemory,
          fmt::format("cannot map {} bytes: {}", shared.bytes, cause));
  }
  return {start, [bytes = shared.bytes](void* mapped) { munmap(mapped, bytes); }};
}

std::shared_ptr<void> MapOnGpu(const SharedBuffer& shared, int ordinal) {
  const cuda::Context driver(kCaller, ordinal);
  const auto bytes = static_cast<size_t>(shared.bytes);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes the number in place of a pointer.
  void* descriptor = reinterpret_cast<void*>(static_cast<intptr_t>(shared.descriptor.get()));

  cuda::Allocation allocation = 0;
  cuda::Require(
      kCaller, "cuMemImportFromShareableHandle",
      driver->cuMemImportFromShareableHandle(&allocation, descriptor, cuda::kPosixDescriptor));
  const absl::Cleanup release = [&] { driver->cuMemRelease(allocation); };
  cuda::Address start = 0;
  cuda::Require(kCaller, "cuMemAddressReserve",
                driver->cuMemAddressReserve(&start, bytes, 0, 0, 0));
  absl::Cleanup unreserve = [&] { driver->cuMemAddressFree(start, bytes); };
  cuda::Require(kCaller, "cuMemMap", driver->cuMemMap(start, bytes, 0, allocation, 0));
  std::move(unreserve).Cancel();

  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  std::shared_ptr<void> mapped(reinterpret_cast<void*>(start), [=](void* /*mapped*/) {
    cuda::ReleaseOn(ordinal, [&](const cuda::Context& context) {
      // A consumer may let go of the memory while its kernels are still queued.
      context->cuCtxSynchronize();
      context->cuMemUnmap(start, bytes);
      context->cuMemAddressFree(start, bytes);
    });
  });
  const cuda::AccessGrant grant{cuda::kDeviceLocation, ordinal, cuda::kReadWrite};
  cuda::Require(kCaller, "cuMemSetAccess", driver->cuMemSetAccess(start, bytes, &grant, 1));
  return mapped;
}

// What ArrayState::mapping holds. A later session may share other memory, such as its own copy of
// a read-only array, while pointers into the earlier are still in use.
struct Mapped {
  std::shared_ptr<void> memory;
  const client::Welcome* session = nullptr;
  std::shared_ptr<void> earlier;
};

client::ForkSafeMutex mappings_mutex;

// The start of the owner's buffer, which stays mapped as long as the owner lives.
std::byte* MapOnce(const ArrayState& owner, const SharedBuffer& shared,
                   std::optional<int> ordinal) {
  const std::lock_guard lock(mappings_mutex);
  const auto latest = [&] { return static_cast<const Mapped*>(owner.mapping.get()); };
  if (latest() == nullptr || latest()->session != shared.session) {
    if (shared.bytes < owner.layout.bytes()) {
      Throw(kCaller, model::ErrorKind::kInternal, "the daemon's memory is shorter than the array");
    }
    owner.mapping = std::make_shared<Mapped>(Mapped{
        ordinal ? MapOnGpu(shared, *ordinal) : MapOnHost(shared), shared.session, owner.mapping});
  }
  return static_cast<std::byte*>(latest()->memory.get());
}

}  // namespace

absl::StatusOr<std::optional<int>> client::WhereMapped(const Device& device) {
  ARRAYD_RETURN_IF_ERROR(Access::State(kCaller, device)->CheckCanShare());
  if (device.is_host()) return std::optional<int>();
  const absl::StatusOr<int> ordinal = cuda::FindGpu(device.uuid());
  if (!ordinal.ok()) return ordinal.status();
  return std::optional(*ordinal);
}

bool Device::can_map() const { return client::WhereMapped(*this).ok(); }

Mapping Array::map() const {
  const ArrayState& state = *Access::State(kCaller, *this);
  state.connection->CheckHas(state.handle);
  Mapping mapping;
  mapping.array_ = *this;
  mapping.cuda_ordinal_ = client::Check(kCaller, client::WhereMapped(device()));
  if (size() == 0) {
    wait();
    return mapping;
  }
  model::Operation operation{.action = model::action::Map{},
                             .operands = {state.operand()},
                             .stream = CurrentStream(*state.connection)};
  state.root().shared = true;
  NoteChange(state.root());
  const SharedBuffer shared = state.connection->Map(operation, state.buffer());
  mapping.data_ = MapOnce(state.root(), shared, mapping.cuda_ordinal_) + state.layout.offset;
  return mapping;
}

Mapping client::MapIfRoom(const Array& array) {
  // Earlier work may have run out of memory too, and that must reach the caller.
  array.wait();
  try {
    return array.map();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::memory) throw;
    return {};
  }
}

Array Session::shared_array(const Shape& shape, DType dtype, Order order) const {
  const Device host = device("cpu");
  client::Check("shared_array", client::WhereMapped(host).status());
  return host.session().zeros(shape, dtype, order).map().array();
}

void Mapping::require_span(DType dtype, bool writable) const {
  constexpr std::string_view kSpan = "span";
  const model::Layout& layout = client::LayoutOf(kSpan, array_);
  if (array_.dtype() != dtype) {
    Throw(kSpan, model::ErrorKind::kType,
          fmt::format("the array holds {}, not {}", Name(layout.dtype), dtype_name(dtype)));
  }
  if (!is_host())
    Throw(kSpan, model::ErrorKind::kUnsupported, "the memory is on a GPU; use data()");
  if (!IsCContiguous(layout) && !IsFortranContiguous(layout)) {
    Throw(kSpan, model::ErrorKind::kValue, "the array is not contiguous; use data() and strides()");
  }
  if (writable && !is_writable()) {
    Throw(kSpan, model::ErrorKind::kValue, "the array is read-only; ask for const elements");
  }
}

}  // namespace arrayd
