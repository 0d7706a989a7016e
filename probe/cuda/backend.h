// The probe's CUDA side in one process: when it starts, and what happens as things end.
#pragma once

#include "cuda/code.h"
#include "cuda/graphs.h"
#include "cuda/memory.h"
#include "cuda/tracer.h"

namespace gridwright::cuda {

class Backend {
 public:
  // Null until the program has initialised the driver, if it has no schedule, and after a fork.
  static Backend* active() { return active_.load(std::memory_order_acquire); }
  static void start();

  void note_fault(Result status);

  // `end` makes the driver's call that may destroy a context, and says whether it did.
  template <class End>
  void around_teardown(Context context, End end) {
    Guard::Findings findings;
    if (session.schedule.guard && context) findings = guard.inspect(context);
    if (!end()) return;
    guard.settle(findings);
    code.context_destroyed();
    if (tracer_) tracer_->flush();
  }

  Session& session;
  const Driver driver;
  Code code{session, driver};
  Graphs graphs{session, driver, code};
  Guard guard{session, driver};

 private:
  explicit Backend(Session& opened);
  void finish();

  static inline std::atomic<Backend*> active_{nullptr};
  Tracer* tracer_ = nullptr;
};

}  // namespace gridwright::cuda
