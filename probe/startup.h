// Starts a vendor's side of the probe, once in a process, and finishes it at exit.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <cstdlib>

#include "hook.h"
#include "session.h"

namespace gridwright {

template <class Backend>
class Startup {
 public:
  // Null before `start`, if the program has no schedule, and after a fork.
  static Backend* active() { return active_.load(std::memory_order_acquire); }
  static void start();

 private:
  static inline std::atomic<Backend*> active_{nullptr};
};

template <class Backend>
void Startup<Backend>::start() {
  static std::atomic<bool> tried{false};
  static std::mutex mutex;
  if (tried) return;
  const std::lock_guard lock(mutex);
  if (tried) return;

  // A GPU does not work in the child of a process that has used it, and the recording is not the
  // child's to write.
  pthread_atfork(nullptr, nullptr, [] {
    tried = true;
    active_ = nullptr;
  });
  quietly([] {
    Session* session = Session::open();
    if (!session) return;
    active_ = new Backend(*session);
    // Registered after the vendor's own handlers, so it runs before them.
    std::atexit([] {
      // A signal handler that calls exit may have interrupted a hook that holds a lock.
      if (active() && !Inside::now()) quietly([] { active()->finish(); });
    });
  });
  dlerror();  // our failed look-ups are not the program's
  tried = true;
}

}  // namespace gridwright
