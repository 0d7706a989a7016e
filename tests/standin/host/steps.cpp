// Single things that a program may do while copies are staged, memory is cached or launches are
// held. Each prints what it saw.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <map>
#include <numeric>
#include <string>
#include <thread>

#include "host/gpu.h"

namespace host {
namespace {

constexpr size_t kMiB = 1 << 20;
#ifdef REAL_GPU
constexpr int kRacingTurns = 500;       // each takes about a millisecond there
constexpr size_t kFreeMemoryTries = 4;  // other processes move the figure too
#else
[[maybe_unused]] constexpr int kRacingTurns = 5000;
constexpr size_t kFreeMemoryTries = 1;
#endif

// A word of mapped memory that kernels change, and what it will hold once they have run.
class Word {
 public:
  Word() {
    MUST(gpu::cuMemHostAlloc(&word_, sizeof *word_, 0));
    *word_ = 0;
  }

  Pointer address() const { return Pointer(word_); }
  bool is_current() const { return __atomic_load_n(word_, __ATOMIC_RELAXED) == expected; }

  void mix(int times) {
    for (int salt = 0; salt < times; ++salt) {
      MUST(launch(salt % 2, {address(), 1, uint32_t(salt)}, nullptr));
      expected = mixed(expected, salt);
    }
  }

  // Repeats a loop until the last launches of one have not run yet. On the stand-in, whose kernels
  // run within their launch, that means that they are held. It also waits for a first graph, which
  // another thread builds.
  void leave_held() {
    const auto* graphs =
        static_cast<std::atomic<int>*>(dlsym(RTLD_DEFAULT, "standin_graph_launches"));
    const int earlier = graphs ? graphs->load() : 0;
    for (int tries = 0; tries < (getenv("HOST_TRIES") ? std::atoi(getenv("HOST_TRIES")) : 1);
         ++tries) {
      MUST(gpu::cuCtxSynchronize());
      usleep(100);
      mix(16 * 6 + 4);
      if (!is_current() && (!graphs || *graphs > earlier))
        return void(std::fputs("held\n", stderr));
    }
  }

  void report(const char* step) const {
    MUST(gpu::cuCtxSynchronize());
    std::printf("%s %s\n", step, is_current() ? "right" : "WRONG");
  }

  uint32_t expected = 0;

 private:
  uint32_t* word_;
};

void round_trip(size_t bytes, int times, bool prints) {
  std::vector<uint32_t> words(bytes / 4);
  std::iota(words.begin(), words.end(), 0);
  const Pointer address = allocated(bytes);
  timed([&] {
    for (int turn = 0; turn < times; ++turn) {
      MUST(gpu::cuMemcpyHtoD_v2(address, words.data(), bytes));
      MUST(launch(0, {address, 64, uint32_t(getenv("HOST_SALT") ? 2 : 1)}, nullptr));
      MUST(gpu::cuMemcpyDtoH_v2(words.data(), address, bytes));
    }
  });
  if (prints) std::printf("sum %u\n", std::accumulate(words.begin(), words.end(), 0u));
}

void print_word(Pointer address) {
  uint32_t word;
  MUST(gpu::cuMemcpyDtoH_v2(&word, address, sizeof word));
  std::printf("word %u\n", word);
}

#ifndef HIP
using WriteValue = Result(Stream, Pointer, unsigned, unsigned);
WriteValue* const copied_before_init = cuStreamWriteValue32_v2;

// The write must come after the launches, although it has no hook.
void overtake(const char* step, WriteValue* write) {
  Word word;
  word.leave_held();
  MUST(write(nullptr, word.address(), word.expected = 7, 0));
  word.report(step);
}
#endif

const std::map<std::string, void (*)()> kSteps{
    // Workloads to tune
    {"copies", [] { round_trip(4 * kMiB, 3, true); }},
    {"silent-copies", [] { round_trip(4 * kMiB, 3, false); }},
    {"small-copies", [] { round_trip(4096, 3, true); }},
    {"converge", converge},
    {"small-results", copy_small_results},
    {"unsuited-results", copy_unsuited_results},
    {"result-of-a-fault", copy_result_of_a_fault},
    {"churn",
     [] {
       const Pointer kept = allocated(256);
       timed([&] {
         for (int turn = 0; turn < 50; ++turn) {
           const Pointer scratch = allocated(4096);
           MUST(launch(0, {kept, 1, uint32_t(turn)}, nullptr));
           MUST(gpu::cuMemFree_v2(scratch));
         }
       });
       print_word(kept);
     }},
    {"launches",
     [] {
       const Pointer word = allocated(256);
       timed([&] {
         for (uint32_t turn = 0; turn < 8000; ++turn)
           MUST(launch(turn % 2, {word, 1, turn}, nullptr));
       });
       print_word(word);
     }},

    // Memory
    {"free-memory",
     [] {
       size_t before = 0, after = 1, total;
       for (size_t turn = 0; turn < kFreeMemoryTries && before != after; ++turn) {
         MUST(gpu::cuMemGetInfo_v2(&before, &total));
         MUST(gpu::cuMemFree_v2(allocated((8 + 2 * turn) * kMiB)));  // misses any cache
         MUST(gpu::cuMemGetInfo_v2(&after, &total));
       }
       std::printf("free-memory %s\n", before == after ? "right" : "WRONG");
     }},
    {"larger",
     [] {
       MUST(gpu::cuMemFree_v2(allocated(8 * kMiB)));
       MUST(gpu::cuMemFree_v2(allocated(14 * kMiB)));
       Pointer refused;
       std::printf("too large %d\n", gpu::cuMemAlloc_v2(&refused, 1ul << 45));
     }},
    {"sizes",
     [] {
       for (const size_t size : {2, 3, 4, 4, 3, 2}) MUST(gpu::cuMemFree_v2(allocated(size * kMiB)));
     }},
    {"twice",
     [] {
       const Pointer address = allocated(4 * kMiB);
       MUST(gpu::cuMemFree_v2(address));
       std::printf("twice %d\n", gpu::cuMemFree_v2(address));
     }},
    {"shared",
     [] {
       char handle[64];
       const Pointer address = allocated(4 * kMiB);
       MUST(gpu::cuIpcGetMemHandle(handle, address + 256));
       MUST(gpu::cuMemFree_v2(address));
       allocated(4 * kMiB);
     }},
    {"zeros",
     [] {
       const Pointer address = allocated(4 * kMiB);
       MUST(gpu::cuMemsetD8Async(address, 9, 4 * kMiB, nullptr));
       MUST(gpu::cuMemFree_v2(address));
       print_word(allocated(4 * kMiB));
     }},
    {"free-waits",
     [] {
       const Pointer address = allocated(2 * kMiB);
       uint32_t* pinned;
       MUST(gpu::cuMemHostAlloc(&pinned, 4, 0));
       MUST(gpu::cuMemsetD8Async(address, 1, 4, nullptr));
       MUST(gpu::cuMemcpyDtoHAsync_v2(pinned, address, 4, nullptr));
       MUST(gpu::cuMemFree_v2(address));
       std::printf("free-waits %x\n", *pinned);
     }},

    // Processes and contexts
    {"reset",
     [] {
       Word().leave_held();
       reset_gpu();
       start_gpu();
     }},
    {"fork",
     [] {
       Word word;
       word.leave_held();
       std::fflush(stdout);
       if (fork() == 0) {
         dlopen("libm.so.6", RTLD_NOW);
         std::exit(5);
       }
       int status;
       wait(&status);
       std::printf("child %d\n", WEXITSTATUS(status));
       word.report("fork");
     }},
    {"exit",
     [] {
       Word().leave_held();
       std::exit(0);
     }},

    // Held launches
    {"poll",
     [] {
       Word word;
       word.leave_held();
       while (!word.is_current()) usleep(50);
       word.report("poll");
     }},
    {"bad-launch",
     [] {
       Word word;
       word.leave_held();
       std::printf("bad grid %d\n", launch(0, {word.address(), 1, 0}, nullptr, 0));
       word.leave_held();
       std::printf("bad block %d\n", launch(0, {word.address(), 1, 0}, nullptr, 1, 2048));
       word.report("bad-launch");
     }},
    {"fault",
     [] {
       Word().leave_held();
       launch(0, {0, 1, 0}, nullptr);
       launch(1, {0, 1, 0}, nullptr);
       std::printf("fault %d\n", gpu::cuCtxSynchronize());
     }},
#ifndef HIP
    {"linked",
     [] { overtake("linked", [](auto... all) { return cuStreamWriteValue32_v2(all...); }); }},
    {"copied",
     [] { overtake("copied", *const_cast<WriteValue* const volatile*>(&copied_before_init)); }},
    {"dlsym",
     [] {
       void* found = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuStreamWriteValue32_v2");
       overtake("dlsym", reinterpret_cast<WriteValue*>(found));
     }},
    {"looked-up",
     [] {
       void* found;
       MUST(cuGetProcAddress_v2("cuStreamWriteValue32", &found, 12000, 0, nullptr));
       overtake("looked-up", reinterpret_cast<WriteValue*>(found));
     }},
    {"plugin",
     [] {
       overtake("plugin", [](auto... all) {
         void* found = dlsym(dlopen(getenv("HOST_PLUGIN"), RTLD_LAZY), "plugin_write");
         return reinterpret_cast<WriteValue*>(found)(all...);
       });
     }},
    {"private",
     [] {
       const void* table;
       MUST(cuGetExportTable(&table, "stand-in's table"));
       overtake("private", *static_cast<WriteValue* const*>(table));
     }},
    {"unload",
     [] {
       Word word;
       word.leave_held();
       MUST(cuModuleUnload(module));
       word.report("unload");
       start_gpu();
     }},
    {"create",
     [] {
       MUST(gpu::cuMemFree_v2(allocated(8 * kMiB)));
       uint64_t handle;
       std::printf("create %d\n", cuMemCreate(&handle, 14 * kMiB, nullptr, 0));
     }},
    {"range",
     [] {
       const Pointer address = allocated(3 * kMiB);
       Pointer base;
       size_t bytes;
       MUST(cuMemGetAddressRange_v2(&base, &bytes, address + kMiB));
       std::printf("range %llu %zu\n", base - address, bytes);
     }},
    {"free-async",
     [] {
       const Pointer address = allocated(8 * kMiB);
       MUST(gpu::cuMemsetD8Async(address, 1, 8 * kMiB, nullptr));
       MUST(cuMemFreeAsync(address, nullptr));
       MUST(gpu::cuCtxSynchronize());
       print_word(allocated(14 * kMiB));
     }},
    {"free-async-info",
     [] {
       size_t before, after, total;
       MUST(gpu::cuMemGetInfo_v2(&before, &total));
       MUST(cuMemFreeAsync(allocated(8 * kMiB), nullptr));
       MUST(gpu::cuCtxSynchronize());
       MUST(gpu::cuMemGetInfo_v2(&after, &total));
       std::printf("held %zu\n", before - after);
     }},
    {"free-wrongly",
     [] {
       const Pointer address = allocated(4 * kMiB);
       cuMemUnmap(address, 4 * kMiB);
       print_word(address);
     }},
    {"free-in-threads",
     [] {
       std::atomic<int> refused{0};
       std::vector<std::thread> threads;
       for (int count = 0; count < 4; ++count) {
         threads.emplace_back([&] {
           enter_thread();
           for (int turn = 0; turn < kRacingTurns; ++turn) {
             Pointer address;
             refused += gpu::cuMemAlloc_v2(&address, 4 * kMiB) || gpu::cuMemFree_v2(address);
           }
         });
       }
       for (std::thread& each : threads) each.join();
       std::printf("refused %d\n", refused.load());
     }},
    {"begin-capture",
     [] {
       Stream stream;
       MUST(gpu::cuStreamCreate(&stream, kNonBlockingStream));
       MUST(cuStreamBeginCapture_v2(stream, kCaptureModeRelaxed));
     }},
    {"kept", [] { allocated(14 * kMiB); }},
    {"second-context",
     [] {
       Context context;
       MUST(cuCtxCreate_v2(&context, 0, 0));
       MUST(cuCtxPopCurrent_v2(&context));
     }},
#endif
};

}  // namespace

bool take_step(const char* name) {
  const auto step = kSteps.find(name);
  if (step != kSteps.end()) step->second();
  return step != kSteps.end();
}

}  // namespace host
