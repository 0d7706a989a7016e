// Records NVTX ranges. NVTX loads the library named by NVTX_INJECTION64_PATH and lets it fill in
// its functions. Doing that here, not in CUPTI, keeps ranges that open before CUDA has started.
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "cuda/backend.h"
#include "cuda/nvtx_api.h"

namespace gridwright::nvtx {
namespace {

using Domain = const void*;

struct OpenRange {
  uint64_t start;
  uint32_t thread;
  std::string name;
};

struct State {
  std::mutex mutex;
  std::set<std::string> strings;  // their addresses serve as handles
  std::map<std::pair<uint32_t, Domain>, std::vector<OpenRange>> stacks;
  std::map<uint64_t, OpenRange> started;
  uint64_t last_id = 0;
};

// Replaced in the child of a fork, where the thread that held the mutex may not exist.
State* state = nullptr;

uint64_t now() {
  timespec time;
  clock_gettime(CLOCK_REALTIME, &time);  // CUPTI's clock
  return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;
}

uint32_t this_thread() {
  static thread_local const auto id = static_cast<uint32_t>(syscall(SYS_gettid));
  return id;
}

std::string name_of(const char* text) { return text ? text : ""; }

std::string name_of(const wchar_t* text) {
  std::string utf8;
  for (; text && *text; ++text) {
    const auto point = static_cast<uint32_t>(*text);
    const int tail = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    utf8 += static_cast<char>(tail ? 0xff80 >> tail | point >> 6 * tail : point);
    for (int index = tail - 1; index >= 0; --index) {
      utf8 += static_cast<char>(0x80 | (point >> 6 * index & 0x3f));
    }
  }
  return utf8;
}

std::string name_of(const Attributes* attributes) {
  const int32_t type = attributes ? attributes->message_type : 0;
  if (type == kWide) return name_of(static_cast<const wchar_t*>(attributes->message));
  if (type != kAscii && type != kRegistered) return "";
  return name_of(static_cast<const char*>(attributes->message));
}

void record(const OpenRange& range) {
  cuda::Backend* backend = cuda::Backend::active();
  if (!backend) return;
  Recording& recording = backend->session.recording;
  if (recording.header().hit_limit) return;
  recording.add(RangeRow{range.start, now(), range.thread, recording.text(range.name)});
}

template <class Task>
void with_state(Task task) noexcept {
  quietly([&] {
    const std::lock_guard lock(state->mutex);
    task();
  });
}

template <class Message>
int push_in(Domain domain, Message message) noexcept {
  int depth = -1;
  with_state([&] {
    auto& stack = state->stacks[{this_thread(), domain}];
    stack.push_back({now(), this_thread(), name_of(message)});
    depth = static_cast<int>(stack.size()) - 1;
  });
  return depth;
}

int pop_in(Domain domain) noexcept {
  int depth = -1;
  with_state([&] {
    auto& stack = state->stacks[{this_thread(), domain}];
    if (stack.empty()) return;
    record(stack.back());
    stack.pop_back();
    depth = static_cast<int>(stack.size());
  });
  return depth;
}

template <class Message>
uint64_t start_in(Domain, Message message) noexcept {
  uint64_t id = 0;
  with_state([&] {
    id = ++state->last_id;
    state->started[id] = {now(), this_thread(), name_of(message)};
  });
  return id;
}

void end_in(Domain, uint64_t id) noexcept {
  with_state([&] {
    if (const auto entry = state->started.extract(id)) record(entry.mapped());
  });
}

template <class Text>
const void* register_in(Domain, Text text) noexcept {
  const char* handle = nullptr;
  with_state([&] { handle = state->strings.insert(name_of(text)).first->c_str(); });
  return handle;
}

// The same function for the default domain.
template <auto kFunction, class... Arguments>
auto plain(Arguments... arguments) noexcept {
  return kFunction(nullptr, arguments...);
}

template <class Signature>
void install(const Callbacks& callbacks, int module, unsigned id, Signature* function) {
  void*** slots = nullptr;
  unsigned count = 0;
  if (callbacks.function_table(module, &slots, &count) && id < count && slots[id]) {
    *slots[id] = reinterpret_cast<void*>(function);
  }
}

template <class Message>
void install_openers(const Callbacks& callbacks, unsigned push, unsigned start) {
  install(callbacks, kCoreModule, push, &plain<push_in<Message>, Message>);
  install(callbacks, kCoreModule, start, &plain<start_in<Message>, Message>);
}

template <class Text>
void install_namers(const Callbacks& callbacks, unsigned string, unsigned domain) {
  install(callbacks, kDomainModule, string, &register_in<Text>);
  install(callbacks, kDomainModule, domain, &plain<register_in<Text>, Text>);
}

}  // namespace

// Called once by each library that uses NVTX.
GRIDWRIGHT_EXPORT int InitializeInjectionNvtx2(const void* (*export_table)(uint32_t)) noexcept {
  static const bool ready = [] {
    const auto renew = [] { state = new State; };
    quietly(renew);
    return state && pthread_atfork(nullptr, nullptr, renew) == 0;
  }();
  const auto* callbacks = static_cast<const Callbacks*>(export_table(kCallbacksTable));
  if (!ready || !callbacks) return 0;

  install_openers<const char*>(*callbacks, kPushA, kStartA);
  install_openers<const wchar_t*>(*callbacks, kPushW, kStartW);
  install_openers<const Attributes*>(*callbacks, kPushEx, kStartEx);
  install(*callbacks, kCoreModule, kPop, &plain<pop_in>);
  install(*callbacks, kCoreModule, kEnd, &plain<end_in, uint64_t>);
  install(*callbacks, kDomainModule, kDomainPush, &push_in<const Attributes*>);
  install(*callbacks, kDomainModule, kDomainPop, &pop_in);
  install(*callbacks, kDomainModule, kDomainStart, &start_in<const Attributes*>);
  install(*callbacks, kDomainModule, kDomainEnd, &end_in);
  install_namers<const char*>(*callbacks, kRegisterA, kCreateDomainA);
  install_namers<const wchar_t*>(*callbacks, kRegisterW, kCreateDomainW);
  return 1;
}

}  // namespace gridwright::nvtx
