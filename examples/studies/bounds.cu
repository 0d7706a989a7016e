// Twelve kernels whose block sizes are macros: each sets a launch bound and sizes a shared array,
// so it cannot change without a build. bounds.toml tunes them, and gives every macro a value.
#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <vector>

constexpr unsigned kElements = 1 << 22, kFrames = 20;

// Stages a tile in shared memory and reads it back reversed, so the result is the same for any
// tile that divides the data.
template <unsigned Threads, unsigned Items, unsigned Rounds>
__device__ void stir(unsigned* data) {
  __shared__ unsigned tile[Threads * Items];
  for (unsigned first = blockIdx.x * Threads * Items; first < kElements;
       first += gridDim.x * Threads * Items) {
    for (unsigned i = threadIdx.x; i < Threads * Items; i += Threads) tile[i] = data[first + i];
    __syncthreads();
    for (unsigned i = threadIdx.x; i < Threads * Items; i += Threads) {
      const unsigned at = Threads * Items - 1 - i;
      unsigned x = tile[at];
      for (unsigned round = 0; round < Rounds; ++round) x = (x ^ (x >> 15)) * 0x2c1b3c6du + 1;
      data[first + at] = x;
    }
    __syncthreads();
  }
}

// Name, threads in a block, items for each thread, rounds of work, blocks for each multiprocessor.
#define KERNELS(X) \
  X(add, ADD_THREADS, 1, 1, 4) \
  X(blend, BLEND_THREADS, 2, 4, 2) \
  X(clamp, CLAMP_THREADS, 4, 16, 8) \
  X(damp, DAMP_THREADS, 8, 2, 2) \
  X(fold, FOLD_THREADS, 1, 64, 16) \
  X(gain, GAIN_THREADS, 2, 8, 4) \
  X(invert, INVERT_THREADS, 4, 1, 2) \
  X(mix, MIX_THREADS, 8, 32, 8) \
  X(ramp, RAMP_THREADS, 1, 8, 2) \
  X(shift, SHIFT_THREADS, 2, 128, 4) \
  X(smooth, SMOOTH_THREADS, 4, 4, 16) \
  X(twist, TWIST_THREADS, 8, 8, 4)

#define DEFINE(name, threads, items, rounds, blocks) \
  __global__ void __launch_bounds__(threads) name(unsigned* data) { stir<threads, items, rounds>(data); }
KERNELS(DEFINE)

int main() {
  int multiprocessors = 0;
  unsigned* data;
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  if (cudaMalloc(&data, kElements * sizeof(unsigned))) return std::puts("no GPU"), 1;
  std::vector<unsigned> host(kElements);
  for (unsigned i = 0; i < kElements; ++i) host[i] = i;
  cudaMemcpy(data, host.data(), kElements * sizeof(unsigned), cudaMemcpyHostToDevice);

#define LAUNCH(name, threads, items, rounds, blocks) name<<<blocks * multiprocessors, threads>>>(data);
  KERNELS(LAUNCH)
  cudaDeviceSynchronize();
  const auto start = std::chrono::steady_clock::now();
  for (unsigned frame = 0; frame < kFrames; ++frame) {
    KERNELS(LAUNCH)
  }
  if (cudaDeviceSynchronize() || cudaGetLastError()) return std::puts("a launch failed"), 1;
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;

  cudaMemcpy(host.data(), data, kElements * sizeof(unsigned), cudaMemcpyDeviceToHost);
  unsigned long long sum = 0;
  for (const unsigned value : host) sum = sum * 31 + value;
  std::printf("checksum %016llx\nms per frame %.4f\n", sum, took.count() / kFrames);
}
