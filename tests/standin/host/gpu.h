// The calls that the programs in this folder make: to CUDA's driver, real or not, or with HIP
// defined to the stand-in for HIP.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "standin.h"

namespace host {

using namespace standin;

#ifdef HIP
#define CALL(cuda, hip, ...) Result cuda(__VA_ARGS__) asm(#hip)
#else
#define CALL(cuda, hip, ...) Result cuda(__VA_ARGS__) asm(#cuda)
#endif

// Under CUDA's names, with the symbol of the vendor in use.
namespace gpu {
CALL(cuCtxSynchronize, hipDeviceSynchronize);
CALL(cuStreamCreate, hipStreamCreateWithFlags, Stream*, unsigned);
CALL(cuStreamSynchronize, hipStreamSynchronize, Stream);
CALL(cuStreamWaitEvent, hipStreamWaitEvent, Stream, Event, unsigned);
CALL(cuEventCreate, hipEventCreateWithFlags, Event*, unsigned);
CALL(cuEventRecord, hipEventRecord, Event, Stream);
CALL(cuEventSynchronize, hipEventSynchronize, Event);
CALL(cuMemAlloc_v2, hipMalloc, Pointer*, size_t);
CALL(cuMemFree_v2, hipFree, Pointer);
CALL(cuMemHostAlloc, hipHostMalloc, void*, size_t, unsigned);
CALL(cuMemFreeHost, hipHostFree, void*);
CALL(cuMemGetInfo_v2, hipMemGetInfo, size_t*, size_t*);
CALL(cuIpcGetMemHandle, hipIpcGetMemHandle, void*, Pointer);
CALL(cuMemsetD8Async, hipMemsetD8Async, Pointer, unsigned char, size_t, Stream);
CALL(cuMemcpyHtoD_v2, hipMemcpyHtoD, Pointer, const void*, size_t);
CALL(cuMemcpyDtoH_v2, hipMemcpyDtoH, void*, Pointer, size_t);
CALL(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, Pointer, const void*, size_t, Stream);
CALL(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, void*, Pointer, size_t, Stream);
CALL(cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, Pointer, Pointer, size_t, Stream);
CALL(cuModuleLoadData, hipModuleLoadData, Module*, const void*);
CALL(cuModuleGetFunction, hipModuleGetFunction, Function*, Module, const char*);
CALL(cuLaunchKernel, hipModuleLaunchKernel, Function, unsigned, unsigned, unsigned, unsigned,
     unsigned, unsigned, unsigned, Stream, void**, void**);
}  // namespace gpu

#undef CALL

#define MUST(call)                                                          \
  if (const Result failure = (call)) {                                      \
    std::fprintf(stderr, "%s:%d: error %d\n", __FILE__, __LINE__, failure); \
    std::_Exit(3);                                                          \
  }

// Each kernel folds `salt` into every word, so that no two launches commute. Null `words` fault.
struct alignas(8) Mix {
  Pointer words;
  uint32_t count, salt;
  char unused[kArgumentBytes - 16]{};
};

inline uint32_t mixed(uint32_t word, uint32_t salt) { return word * 1664525 + salt; }

extern Function kernels[2];
extern Module module;

void start_gpu();
void enter_thread();
void reset_gpu();
// A copy whose direction the driver works out.
Result copy_inferred(Pointer to, Pointer from, size_t bytes, Stream stream);
// Through a function that has no hook, where the vendor has one.
Result write_word(Pointer to, uint32_t value, Stream stream);
uint64_t nanoseconds();

inline Result launch(int which, Mix mix, Stream stream, unsigned grid = 1, unsigned block = 64) {
  void* arguments[] = {&mix};
  return gpu::cuLaunchKernel(kernels[which], grid, 1, 1, block, 1, 1, 0, stream, arguments,
                             nullptr);
}

inline Pointer allocated(size_t bytes) {
  Pointer address;
  MUST(gpu::cuMemAlloc_v2(&address, bytes));
  return address;
}

template <class Work>
void timed(Work work) {
  const uint64_t start = nanoseconds();
  work();
  MUST(gpu::cuCtxSynchronize());
  std::printf("time %.3f ms\n", (nanoseconds() - start) * 1e-6);
}

// Steps from results.cpp.
void converge();
void copy_small_results();
void copy_unsuited_results();
void copy_result_of_a_fault();

// False if there is no step of that name.
bool take_step(const char* name);
void run_random(unsigned seed, int threads, int steps);

}  // namespace host
