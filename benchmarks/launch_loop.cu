// Prints what the probe adds to the host's time for one launch. Two processes differ by more than
// that, so short bursts through the probe and straight into the driver take turns in this one.
#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

extern "C" __global__ void idle() {}

using Launch = decltype(&cuLaunchKernel);

double burst(Launch launch, CUfunction kernel) {
  constexpr int kLaunches = 200;  // too few to fill the GPU's queue
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kLaunches; ++i) launch(kernel, 4, 1, 1, 64, 1, 1, 0, nullptr, nullptr, nullptr);
  const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
  cudaDeviceSynchronize();
  return took.count() / kLaunches;
}

int main() {
  cudaFunction_t kernel;
  cudaGetFuncBySymbol(&kernel, (const void*)idle);
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  // The probe stands in for dlsym, so the C library's own is needed to get past it.
  auto own_dlsym = (decltype(&dlsym))dlvsym(dlopen("libc.so.6", RTLD_LAZY), "dlsym", "GLIBC_2.34");
  if (!own_dlsym) return std::puts("needs glibc 2.34 or later"), 1;
  const auto probed = (Launch)dlsym(driver, "cuLaunchKernel");
  const auto direct = (Launch)own_dlsym(driver, "cuLaunchKernel");

  std::vector<double> added;
  for (int turn = 0; turn < 100; ++turn) {
    const double first = burst(direct, kernel), second = burst(probed, kernel);
    added.push_back((second + burst(probed, kernel) - first - burst(direct, kernel)) / 2);
  }
  std::sort(added.begin(), added.end());
  std::printf("ns added to a launch %.1f\n", added[added.size() / 2]);
}
