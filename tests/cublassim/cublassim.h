// A stand-in for cuBLAS, which cannot run over the driver stand-in. It has the few functions that
// the CUDA back end calls, and explains on stderr whatever it refuses.
//
// A product is queued on the handle's stream as copies to the host, a host function and copies
// back. So the driver stand-in checks every address, and counts those bytes but no launch. It
// adds its terms from last to first, so that it rounds unlike a kernel of ours, and it spoils the
// ends of its workspace. While the driver stand-in records, a product is only checked. That
// stand-in's trace, delays and failures apply to these calls too.
#pragma once

#include <stdint.h>

extern "C" {

// Totals since the library was loaded.
struct CublassimCounters {
  uint64_t live_handles;
  uint64_t products;  // Calls that queued work; a batch is one.
  uint64_t refusals;
  // Those for which the real library would use memory that it allocates itself.
  uint64_t products_without_workspace;
};

// Tests find this with dlsym on libcublas.so.13.
void cublassimGetCounters(CublassimCounters* counters);

}  // extern "C"
