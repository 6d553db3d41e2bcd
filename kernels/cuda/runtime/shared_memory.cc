#include "kernels/cuda/runtime/shared_memory.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <bit>
#include <optional>
#include <string>

#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

constexpr CUmemAllocationHandleType kHandleType = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

class ExportableMemory final : public SharedMemory {
 public:
  ExportableMemory(const Context& context, size_t bytes) : context_(context), bytes_(bytes) {}

  ~ExportableMemory() override {
    if (mapped_) context_.Release(&Driver::MemUnmap, address_, bytes_);
    if (address_ != 0) context_.Release(&Driver::MemAddressFree, address_, bytes_);
    if (handle_) context_.Release(&Driver::MemRelease, *handle_);
  }

  absl::Status Allocate(const CUmemAllocationProp& properties, size_t granularity) {
    const std::string doing = fmt::format("allocating {} bytes to share", bytes_);
    CUmemGenericAllocationHandle handle = 0;
    ARRAYD_RETURN_IF_ERROR(
        context_.Call(doing, &Driver::MemCreate, &handle, bytes_, &properties, 0ULL));
    handle_ = handle;
    ARRAYD_RETURN_IF_ERROR(context_.Call(doing, &Driver::MemAddressReserve, &address_, bytes_,
                                         granularity, CUdeviceptr{0}, 0ULL));
    ARRAYD_RETURN_IF_ERROR(
        context_.Call(doing, &Driver::MemMap, address_, bytes_, size_t{0}, handle, 0ULL));
    mapped_ = true;
    const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return context_.Call(doing, &Driver::MemSetAccess, address_, bytes_, &access, size_t{1});
  }

  // The padding too, for an importer sees all of it.
  absl::Status Clear(EventPool& events) {
    ARRAYD_ASSIGN_OR_RETURN(const OwnedStream stream, CreateStream(context_));
    ARRAYD_RETURN_IF_ERROR(context_.Call("clearing memory", &Driver::MemsetD8Async, address_,
                                         uint8_t{0}, bytes_, stream.get()));
    return Timeline(events, stream.get()).Finish();
  }

  std::byte* data() const override { return std::bit_cast<std::byte*>(address_); }
  int64_t bytes() const override { return static_cast<int64_t>(bytes_); }

  absl::StatusOr<model::Descriptor> Export() const override {
    ARRAYD_RETURN_IF_ERROR(context_.Health());
    ARRAYD_RETURN_IF_ERROR(context_.MakeCurrent());
    // Not through Call: whatever the driver calls a lack of descriptors, it is no fault of the GPU.
    int number = -1;
    const CUresult result =
        context_.driver().MemExportToShareableHandle(&number, handle_.value_or(0), kHandleType, 0);
    if (result != CUDA_SUCCESS) {
      return model::Error(
          model::ErrorKind::kMemory,
          fmt::format("cannot export GPU memory, perhaps for lack of file descriptors: {}",
                      context_.driver().Describe(result)));
    }
    fcntl(number, F_SETFD, FD_CLOEXEC);
    return model::Descriptor(number);
  }

 private:
  const Context& context_;
  const size_t bytes_;
  std::optional<CUmemGenericAllocationHandle> handle_;
  CUdeviceptr address_ = 0;
  bool mapped_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<SharedMemory>> AllocateExportable(const Context& context,
                                                                 EventPool& events, int64_t bytes) {
  ARRAYD_RETURN_IF_ERROR(CheckAllocation(context, bytes));
  const Gpu& gpu = context.gpu();
  if (!gpu.exports_memory) {
    return model::Error(
        model::ErrorKind::kUnsupported,
        fmt::format("cuda:{} cannot share its memory through a file descriptor", gpu.ordinal));
  }
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = kHandleType;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = gpu.ordinal;
  size_t granularity = 0;
  ARRAYD_RETURN_IF_ERROR(context.Call("asking for the size of a page",
                                      &Driver::MemGetAllocationGranularity, &granularity,
                                      &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));

  const size_t pages = (static_cast<size_t>(bytes) + granularity - 1) / granularity;
  auto memory = std::make_unique<ExportableMemory>(context, pages * granularity);
  ARRAYD_RETURN_IF_ERROR(memory->Allocate(properties, granularity));
  ARRAYD_RETURN_IF_ERROR(memory->Clear(events));
  return memory;
}

}  // namespace arrayd::kernels::cuda
