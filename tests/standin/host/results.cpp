// Steps that copy a kernel's small result to the host.
#include <cstring>
#include <numeric>

#include "host/gpu.h"

namespace host {
namespace {

constexpr size_t kWords = 2048, kBytes = 4 * kWords;

// Device memory that each launch changes, and what it will then hold.
struct Source {
  Source() {
    std::iota(model.begin(), model.end(), 1);
    MUST(gpu::cuMemcpyHtoD_v2(address, model.data(), kBytes));
    MUST(gpu::cuCtxSynchronize());
  }

  void mix(Stream stream) {
    MUST(launch(0, {address, kWords, 7}, stream));
    for (uint32_t& word : model) word = mixed(word, 7);
  }

  const Pointer address = allocated(kBytes);
  std::vector<uint32_t> model = std::vector<uint32_t>(kWords);
};

char* pinned(unsigned flags) {
  char* memory;
  MUST(gpu::cuMemHostAlloc(&memory, kBytes, flags));
  return memory;
}

}  // namespace

void converge() {
  Source source;
  uint32_t residual = 0, sum = 0;
  timed([&] {
    for (int turn = 0; turn < 400; ++turn, sum += residual) {
      source.mix(nullptr);
      MUST(gpu::cuMemcpyDtoH_v2(&residual, source.address, sizeof residual));
    }
  });
  std::printf("sum %u\n", sum);
}

// Every alignment of both ends, by each call. No byte beside the target may change.
void copy_small_results() {
  Source source;
  Stream own;
  MUST(gpu::cuStreamCreate(&own, kNonBlockingStream));
  std::vector<char> pageable(kBytes), expected(kBytes);
  for (char* const target : {pageable.data(), pinned(0)}) {
    for (const size_t bytes : {1, 3, 4, 8, 1028, 4095, 4096}) {
      for (int variant = 0; variant < 4 * 4 * 3; ++variant) {
        const int to = 4 + variant % 4, from = variant / 4 % 4, form = variant / 16;
        const Stream stream = form ? own : nullptr;
        std::memset(target, variant, kBytes);
        std::memset(expected.data(), variant, kBytes);
        source.mix(stream);
        const Pointer address = source.address + from;
        MUST(form == 0   ? gpu::cuMemcpyDtoH_v2(target + to, address, bytes)
             : form == 1 ? gpu::cuMemcpyDtoHAsync_v2(target + to, address, bytes, stream)
                         : copy_inferred(Pointer(target + to), address, bytes, stream));
        if (form && target != pageable.data()) MUST(gpu::cuStreamSynchronize(stream));
        std::memcpy(&expected[to], reinterpret_cast<char*>(source.model.data()) + from, bytes);
        MUST(std::memcmp(target, expected.data(), kBytes) != 0);
      }
    }
  }
  std::puts("small results right");
}

void copy_unsuited_results() {
  constexpr unsigned kWriteCombined = 4;
  Source source, elsewhere;
  Stream other;
  MUST(gpu::cuStreamCreate(&other, kNonBlockingStream));
  std::vector<uint32_t> found(kWords);
  const auto fetch = [&](const char* name, void* to, size_t bytes) {
    MUST(gpu::cuMemcpyDtoH_v2(to, source.address, bytes));
    std::printf("%s %s\n", name, std::memcmp(to, source.model.data(), bytes) ? "WRONG" : "right");
  };
  source.mix(nullptr);
  fetch("large", found.data(), 4097);
  fetch("second", found.data(), 4);
  source.mix(nullptr);
  MUST(gpu::cuCtxSynchronize());
  fetch("after a wait", found.data(), 4);
  source.mix(nullptr);
  elsewhere.mix(other);
  fetch("after another stream's launch", found.data(), 4);
  char* const combined = pinned(kWriteCombined);
  source.mix(nullptr);
  fetch("write-combined", combined, 4);
  const Pointer tiny = allocated(8);
  source.mix(nullptr);
  gpu::cuMemcpyDtoH_v2(found.data(), tiny + 4, 8);  // past the end
  source.mix(nullptr);
  MUST(copy_inferred(tiny, source.address, 4, nullptr));
#ifndef HIP
  char* const captured = pinned(0);
  Graph graph;
  elsewhere.mix(other);
  MUST(cuStreamBeginCapture_v2(other, kCaptureModeRelaxed));
  MUST(gpu::cuMemcpyDtoHAsync_v2(captured, elsewhere.address, 4, other));
  MUST(cuStreamEndCapture(other, &graph));
#endif
}

void copy_result_of_a_fault() {
  const Source source;
  uint32_t word = 5;
  launch(0, {0, 1, 0}, nullptr);
  const Result status = gpu::cuMemcpyDtoH_v2(&word, source.address, sizeof word);
  std::printf("fault %d, word %u\n", status, word);
}

}  // namespace host
