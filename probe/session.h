// The probe's state in a process that uses a GPU. It knows no vendor.
#pragma once

#include "kernel_table.h"
#include "recording.h"
#include "rules.h"
#include "schedule.h"
#include "zones.h"

namespace gridwright {

class Session {
 public:
  // Null if the process was given no schedule. A session is never destroyed: the program's
  // threads and destructors may call hooks until the very end.
  static Session* open();

  bool tracing() const { return schedule.tracing != Tracing::off; }
  bool of_interest(const std::string& symbol) const { return tracing() || rules.names(symbol); }
  bool needs_holders() const;

  // Completes what the vendor found out about a kernel, and keeps it.
  const Kernel& add_kernel(std::unique_ptr<Kernel> kernel, const Device& device);

  // Makes a launch as the rules say. `start` takes a Shape, and returns the driver's status.
  template <class Start>
  int launch(const Request& request, Start start) {
    Decision decision = rules.decide(request);
    for (uint32_t made = 0; made < decision.repeats; ++made) {
      int status = start(decision.shape);
      if (status != 0 && decision.shape != request.shape) {
        status = start(request.shape);
        // If this fails too, the size was not the cause.
        if (status == 0) rules.refuse(decision, request);
      }
      if (status != 0) return status;
      record_launch(request, decision);
    }
    return 0;
  }

  void record_launch(const Request& request, const Decision& decision);
  // Only that the kernel is launched in this way.
  void record_facts(const Request& request);
  uint64_t launches_recorded() const;

  const Schedule schedule;
  Recording recording;
  Rules rules;
  KernelTable kernels;
  Zones zones;

 private:
  Session(Schedule parsed, const std::string& folder);
  void record_device(const Device& device);

  Count launches_{0};
  std::mutex mutex_;
  std::set<int> recorded_devices_;
};

}  // namespace gridwright
