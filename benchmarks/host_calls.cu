// Times copies, allocations and loops of launches. Prints a line for each: its name, then a figure.
//
//   ./host_calls copies|results|allocations|launches...
#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

__global__ void step_a(int* words, int turn) { words[threadIdx.x] += turn; }
__global__ void step_b(int* words, int turn) { words[threadIdx.x] ^= turn; }
__global__ void raise_flag(volatile int* flag, int turn) { *flag = turn; }

__global__ void sweep(int* words) { ++words[blockIdx.x * blockDim.x + threadIdx.x]; }

template <class Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  cudaDeviceSynchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

template <class Work>
double median_seconds(int rounds, Work work) {
  std::vector<double> times(rounds);
  for (double& time : times) time = seconds_of(work);
  std::sort(times.begin(), times.end());
  return times[rounds / 2];
}

void copies() {
  constexpr size_t kMost = 128 << 20;
  std::vector<char> pageable(kMost, 1);
  char *pinned, *device;
  cudaMallocHost(&pinned, kMost);
  cudaMalloc(&device, kMost);
  for (const size_t mebibytes : {1, 8, 128}) {
    for (char* host : {pageable.data(), pinned}) {
      // Each copy takes another part of the buffer, which is then not in the CPU's nearest caches.
      const size_t bytes = mebibytes << 20;
      size_t turn = 0;
      const auto part = [&] { return host + turn++ * bytes % kMost; };
      const int rounds = mebibytes < 128 ? 15 : 3;
      const double in =
          median_seconds(rounds, [&] { cudaMemcpy(device, part(), bytes, cudaMemcpyDefault); });
      const double out =
          median_seconds(rounds, [&] { cudaMemcpy(part(), device, bytes, cudaMemcpyDefault); });
      const char* kind = host == pinned ? "pinned" : "pageable";
      std::printf("%s, %zu MiB in, GB/s: %.1f\n", kind, mebibytes, bytes / in * 1e-9);
      std::printf("%s, %zu MiB out, GB/s: %.1f\n", kind, mebibytes, bytes / out * 1e-9);
    }
  }
}

void results() {
  int *words, *pinned, pageable;
  cudaMalloc(&words, 16 << 20);
  cudaMallocHost(&pinned, sizeof *pinned);
  for (const int blocks : {1, 16 << 10}) {
    for (int* host : {&pageable, pinned}) {
      const double seconds = median_seconds(5, [&] {
        for (int turn = 0; turn < 200; ++turn) {
          sweep<<<blocks, 256>>>(words);
          cudaMemcpy(host, words, sizeof *host, cudaMemcpyDeviceToHost);
        }
      });
      const char* kind = host == pinned ? "pinned" : "pageable";
      std::printf("%d blocks and a %s result, us: %.1f\n", blocks, kind, seconds / 200 * 1e6);
    }
  }
}

void allocations() {
  void *kept, *block;
  cudaMalloc(&kept, 256);
  for (const size_t kibibytes : {4, 16 << 10}) {
    const size_t bytes = kibibytes << 10;
    const double device = median_seconds(15, [&] { cudaMalloc(&block, bytes), cudaFree(block); });
    const double pinned =
        median_seconds(7, [&] { cudaMallocHost(&block, bytes), cudaFreeHost(block); });
    std::printf("allocate and free %zu KiB, us: %.1f\n", kibibytes, device * 1e6);
    std::printf("allocate and free %zu KiB pinned, us: %.1f\n", kibibytes, pinned * 1e6);
  }
}

void busy_for(std::chrono::microseconds length) {
  for (const auto end = std::chrono::steady_clock::now() + length;
       std::chrono::steady_clock::now() < end;) {
  }
}

// Each case has a stream of its own, so that none profits from what was learnt in another.
void launches() {
  int *words, *flag;
  cudaMalloc(&words, 4096);
  cudaMallocHost(&flag, sizeof *flag);
  cudaStream_t stream = nullptr;
  int turn = 0;
  const auto loop = [&](int count) {
    for (; count > 0; count -= 2, ++turn) {
      step_a<<<1, 32, 0, stream>>>(words, turn);
      step_b<<<1, 32, 0, stream>>>(words, turn);
    }
  };
  const auto report = [&](const std::string& name, int times, auto work) {
    cudaStreamCreate(&stream);
    seconds_of([&] { loop(2), raise_flag<<<1, 1, 0, stream>>>(flag, 0); });
    const double seconds = seconds_of([&] {
      for (int left = times; left--;) work();
    });
    std::printf("%s, us: %.0f\n", name.c_str(), seconds * 1e6);
  };
  for (const int count : {100, 40, 300, 2000}) {
    report("one loop of " + std::to_string(count), 1, [&] { loop(count); });
  }
  for (const int count : {2, 6, 16, 100}) {
    report("200 loops of " + std::to_string(count) + " and a wait", 200,
           [&] { loop(count), cudaStreamSynchronize(stream); });
  }
  report("1000 times 2 launches and a memset", 1000,
         [&] { loop(2), cudaMemsetAsync(words, 0, 64, stream); });
  report("1000 times 2 launches and a copy", 1000, [&] {
    loop(2), cudaMemcpyAsync(words + 512, words, 64, cudaMemcpyDeviceToDevice, stream);
  });
  report("100 loops of 40 and host work", 100, [&] {
    loop(40), busy_for(std::chrono::microseconds(150)), cudaStreamSynchronize(stream);
  });
  report("1000 launches polled for", 1000, [&] {
    raise_flag<<<1, 1, 0, stream>>>(flag, ++turn);
    while (*static_cast<volatile int*>(flag) != turn) {
    }
  });
}

int main(int count, char** parts) {
  for (int index = 1; index < count; ++index) {
    if (!std::strcmp(parts[index], "copies")) copies();
    if (!std::strcmp(parts[index], "results")) results();
    if (!std::strcmp(parts[index], "allocations")) allocations();
    if (!std::strcmp(parts[index], "launches")) launches();
  }
  return cudaDeviceSynchronize();
}
