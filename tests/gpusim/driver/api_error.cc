// Names and descriptions of the results that the stand-in gives, and of common hardware faults.

#include <cuda.h>

namespace {

struct ErrorText {
  CUresult code;
  const char* name;
  const char* description;
};

#define GPUSIM_ERROR(name, description) {CUDA_ERROR_##name, "CUDA_ERROR_" #name, description}

constexpr ErrorText kErrors[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    GPUSIM_ERROR(INVALID_VALUE, "invalid argument"),
    GPUSIM_ERROR(OUT_OF_MEMORY, "out of memory"),
    GPUSIM_ERROR(NOT_INITIALIZED, "the driver is not initialized"),
    GPUSIM_ERROR(DEINITIALIZED, "the driver is shutting down"),
    GPUSIM_ERROR(NO_DEVICE, "no device was found"),
    GPUSIM_ERROR(INVALID_DEVICE, "invalid device ordinal"),
    GPUSIM_ERROR(INVALID_IMAGE, "invalid kernel image"),
    GPUSIM_ERROR(INVALID_CONTEXT, "invalid or missing context"),
    GPUSIM_ERROR(NO_BINARY_FOR_GPU, "the kernel image is not for this device"),
    GPUSIM_ERROR(ECC_UNCORRECTABLE, "uncorrectable memory error"),
    GPUSIM_ERROR(PEER_ACCESS_UNSUPPORTED, "these devices cannot access each other"),
    GPUSIM_ERROR(INVALID_PTX, "the PTX could not be compiled"),
    GPUSIM_ERROR(UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver"),
    GPUSIM_ERROR(OPERATING_SYSTEM, "an operating system call failed"),
    GPUSIM_ERROR(INVALID_HANDLE, "invalid resource handle"),
    GPUSIM_ERROR(NOT_FOUND, "not found"),
    GPUSIM_ERROR(NOT_READY, "the work has not finished"),
    GPUSIM_ERROR(ILLEGAL_ADDRESS, "illegal memory access"),
    GPUSIM_ERROR(LAUNCH_OUT_OF_RESOURCES, "the launch needs too many resources"),
    GPUSIM_ERROR(LAUNCH_TIMEOUT, "the launch timed out"),
    GPUSIM_ERROR(CONTEXT_IS_DESTROYED, "the context is destroyed"),
    GPUSIM_ERROR(ASSERT, "an assertion failed on the device"),
    GPUSIM_ERROR(HARDWARE_STACK_ERROR, "stack error on the device"),
    GPUSIM_ERROR(ILLEGAL_INSTRUCTION, "illegal instruction"),
    GPUSIM_ERROR(MISALIGNED_ADDRESS, "misaligned address"),
    GPUSIM_ERROR(INVALID_ADDRESS_SPACE, "the operation is not allowed in this address space"),
    GPUSIM_ERROR(INVALID_PC, "invalid program counter"),
    GPUSIM_ERROR(LAUNCH_FAILED, "the launch failed"),
    GPUSIM_ERROR(NOT_PERMITTED, "the operation is not permitted"),
    GPUSIM_ERROR(NOT_SUPPORTED, "the operation is not supported"),
    GPUSIM_ERROR(UNKNOWN, "unknown error"),
};

CUresult LookUp(CUresult code, const char* ErrorText::* field, const char** text) {
  if (text == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *text = nullptr;
  for (const ErrorText& error : kErrors) {
    if (error.code == code) *text = error.*field;
  }
  return *text != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

CUresult cuGetErrorName(CUresult code, const char** name) {
  return LookUp(code, &ErrorText::name, name);
}

CUresult cuGetErrorString(CUresult code, const char** description) {
  return LookUp(code, &ErrorText::description, description);
}
