// Prints the host's time for one launch of an empty kernel: the median of many short bursts, so
// that the GPU's queue never fills.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

extern "C" __global__ void idle() {}

int main() {
  constexpr int kBursts = 400, kLaunches = 200;
  std::vector<double> times;
  for (int burst = 0; burst < kBursts; ++burst) {
    const auto start = std::chrono::steady_clock::now();
    for (int launch = 0; launch < kLaunches; ++launch) idle<<<4, 64>>>();
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    times.push_back(took.count() / kLaunches);
    cudaDeviceSynchronize();
  }
  std::sort(times.begin(), times.end());
  std::printf("ns per launch %.1f\n", times[kBursts / 2]);
}
