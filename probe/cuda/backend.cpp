#include "cuda/backend.h"

#include <dlfcn.h>
#include <pthread.h>

#include <cstdlib>

namespace gridwright::cuda {

void Backend::start() {
  static std::atomic<bool> tried{false};
  static std::mutex mutex;
  if (tried) return;
  const std::lock_guard lock(mutex);
  if (tried) return;

  // CUDA does not work in the child of a process that has used it, and the recording is not the
  // child's to write.
  pthread_atfork(nullptr, nullptr, [] {
    tried = true;
    active_ = nullptr;
  });
  quietly([] {
    Session* session = Session::open();
    if (!session) return;
    active_ = new Backend(*session);
    // Registered after the driver's and CUPTI's own handlers, so it runs before them.
    std::atexit([] {
      // A signal handler that calls exit may have interrupted a hook that holds a lock.
      if (active() && !Inside::now()) quietly([] { active()->finish(); });
    });
  });
  dlerror();  // our failed look-ups are not the program's
  tried = true;
}

Backend::Backend(Session& opened) : session(opened) {
  if (!session.tracing()) return;
  int version = 0;
  driver.version(&version);
  tracer_ = Tracer::start(session, version / 1000);
}

void Backend::finish() {
  if (tracer_) tracer_->finish();
  session.recording.flush();
  session.recording.header().flushed = 1;
  guard.settle(guard.inspect(nullptr));
}

void Backend::note_fault(Result status) {
  if (!session.schedule.watch_faults || status == kNotReady || status == kDeinitialized) return;
  const char* name = nullptr;
  driver.error_name(status, &name);
  session.recording.fault(name ? name : "CUDA error " + std::to_string(status));
}

}  // namespace gridwright::cuda
