#include "cuda/backend.h"

namespace gridwright::cuda {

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
