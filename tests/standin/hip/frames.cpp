// Runs `frames` through HIP's runtime, with the calls that hipcc writes for <<<...>>>.
#include <cstdio>
#include <cstdlib>

#include "frames_gpu.h"
#include "runtime.h"

using namespace standin;

static const KernelCode* kernels;

bool gpu::open(const Image& image) {
  kernels = image.kernels;
  void* binary = __hipRegisterFatBinary(&image);
  for (const KernelCode* kernel = kernels; kernel < kernels + image.count; ++kernel) {
    __hipRegisterFunction(binary, kernel, kernel->symbol, kernel->symbol, -1, {}, {}, {}, {}, {});
  }
  int count;
  return hipGetDeviceCount(&count) == kSuccess;
}

void* gpu::allocate(size_t bytes) {
  Pointer pointer;
  hipMalloc(&pointer, bytes);
  return reinterpret_cast<void*>(pointer);
}

void gpu::launch(size_t kernel, unsigned grid, unsigned block, void** arguments) {
  hipLaunchKernel(kernels + kernel, {grid, 1, 1}, {block, 1, 1}, arguments, 0, nullptr);
}

void gpu::wait() {
  hipDeviceSynchronize();
  if (const Result error = hipGetLastError()) std::printf("HIP error %d\n", error), std::exit(1);
}

void gpu::copy_to_host(void* to, const void* from, size_t bytes) {
  hipMemcpy(to, from, bytes, kToHost);
}
