// Marks and checks the zones behind device allocations.
#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "cuda/driver.h"
#include "session.h"

namespace gridwright::cuda {

class Guard {
 public:
  using Findings = std::vector<std::pair<Zone, ZoneState>>;

  Guard(Session& session, const Driver& driver) : session_(session), driver_(driver) {}

  // `allocate` takes a size, and leaves the address in `*pointer`.
  template <class Allocate>
  Result allocate(Pointer* pointer, size_t bytes, Allocate allocate) {
    if (!session_.schedule.guard || bytes == 0 || bytes > SIZE_MAX / 2) return allocate(bytes);
    if (allocate(bytes + kZoneBytes) != kSuccess) return unguarded(allocate(bytes));
    mark(*pointer, bytes, kZoneBytes);
    return kSuccess;
  }

  Result unguarded(Result status);
  void mark(Pointer allocation, size_t offset, size_t bytes);
  // Waits for a stream that is not being captured, whatever is captured elsewhere.
  void wait_for(Stream stream);

  void check_before_free(Pointer allocation);
  void check_before_free(Pointer allocation, Stream stream);
  // Reads the zones of a context, or of all for null, without waiting for running kernels.
  Findings inspect(Context context);
  void settle(const Findings& findings);
  // Does nothing during a capture, which waiting for a whole context would break.
  void wait_for_context(Context context);

  void capture_begins();
  void capture_ends();

 private:
  ZoneState inspect(const Zone& zone);

  Session& session_;
  const Driver& driver_;
  std::mutex capture_mutex_;
  int captures_ = 0;
};

}  // namespace gridwright::cuda
