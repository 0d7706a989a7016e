// The probe's CUDA side in one process: when it starts, and what happens as things end.
#pragma once

#include "cuda/code.h"
#include "cuda/graphs.h"
#include "cuda/tracer.h"
#include "guard.h"
#include "startup.h"

namespace gridwright::cuda {

// It starts when the program has initialised the driver.
class Backend : public Startup<Backend> {
 public:
  void note_fault(Result status);

  // `end` makes the driver's call that may destroy a context, and says whether it did.
  template <class End>
  void around_teardown(Context context, End end) {
    Guard<Driver>::Findings findings;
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
  Guard<Driver> guard{session, driver};

 private:
  friend Startup;
  explicit Backend(Session& opened);
  void finish();

  Tracer* tracer_ = nullptr;
};

}  // namespace gridwright::cuda
