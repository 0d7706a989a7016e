// Marks and checks the zones behind device allocations, through a vendor's `Driver`.
#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "common_api.h"
#include "session.h"

namespace gridwright {

template <class Driver>
class Guard {
 public:
  using Stream = typename Driver::Stream;
  using Context = typename Driver::Context;
  using Findings = std::vector<std::pair<Zone, ZoneState>>;

  Guard(Session& session, const Driver& driver) : session_(session), driver_(driver) {}

  // `allocate` takes a size, and leaves the address in `*pointer`.
  template <class Allocate>
  int allocate(Pointer* pointer, size_t bytes, Allocate allocate) {
    if (!session_.schedule.guard || bytes == 0 || bytes > SIZE_MAX / 2) return allocate(bytes);
    if (allocate(bytes + kZoneBytes) != 0) return unguarded(allocate(bytes));
    mark(*pointer, bytes, kZoneBytes);
    return 0;
  }

  int unguarded(int status) {
    if (session_.schedule.guard && status == 0) session_.zones.add_unguarded();
    return status;
  }

  void mark(Pointer allocation, size_t offset, size_t bytes) {
    Context context = nullptr;
    driver_.current_context(&context);
    const Zone zone{allocation, offset, bytes, context};
    const auto fill = [&](Stream aside) {
      if (session_.schedule.poison && offset <= kLargestPoisoned) {
        driver_.fill(allocation, kPoison, offset, aside);
      }
      return driver_.fill(zone.address(), kZoneMark, bytes, aside);
    };
    if (run_aside(fill)) {
      session_.zones.add(zone);
    } else {
      session_.zones.add_unguarded();
    }
  }

  // Waits for a stream that is not being captured, whatever is captured elsewhere.
  void wait_for(Stream stream) {
    const RelaxedCapture relaxed(driver_);
    driver_.synchronize_stream(stream);
  }

  // Does nothing during a capture, which waiting for a whole context would break.
  void wait_for_context(Context context) {
    const std::lock_guard lock(capture_mutex_);
    const InContext entered(driver_, context);
    if (entered && captures_ == 0) driver_.synchronize_context();
  }

  void check_before_free(Pointer allocation) {
    const auto zone = session_.zones.find(allocation);
    if (!zone) return;
    wait_for_context(static_cast<Context>(zone->context));
    session_.zones.settle(*zone, inspect(*zone));
  }

  void check_before_free(Pointer allocation, Stream stream) {
    const auto zone = session_.zones.find(allocation);
    if (!zone) return;
    if (driver_.is_capturing(stream)) return session_.zones.settle(*zone, ZoneState::unreadable);
    wait_for(stream);
    session_.zones.settle(*zone, inspect(*zone));
  }

  // Reads the zones of a context, or of all for null, without waiting for running kernels.
  Findings inspect(Context context) {
    Findings findings;
    for (const Zone& zone : session_.zones.list(context)) {
      findings.emplace_back(zone, inspect(zone));
    }
    return findings;
  }

  void settle(const Findings& findings) {
    for (const auto& [zone, state] : findings) session_.zones.settle(zone, state);
  }

  void capture_begins() {
    const std::lock_guard lock(capture_mutex_);
    ++captures_;
  }

  void capture_ends() {
    const std::lock_guard lock(capture_mutex_);
    if (captures_ > 0) --captures_;
  }

 private:
  using InContext = typename Driver::InContext;

  // Lets this thread wait for a stream while other streams are being captured.
  class RelaxedCapture {
   public:
    explicit RelaxedCapture(const Driver& driver) : driver_(driver) {
      driver_.exchange_capture_mode(&mode_);
    }
    RelaxedCapture(const RelaxedCapture&) = delete;
    RelaxedCapture& operator=(const RelaxedCapture&) = delete;
    ~RelaxedCapture() { driver_.exchange_capture_mode(&mode_); }

   private:
    const Driver& driver_;
    int mode_ = kCaptureModeRelaxed;
  };

  // Runs one operation to its end in a stream of its own, which none of the program's waits for.
  template <class Operation>
  bool run_aside(Operation operation) {
    const RelaxedCapture relaxed(driver_);
    Stream stream;
    if (driver_.create_stream(&stream, kNonBlockingStream) != 0) return false;
    const bool done = operation(stream) == 0 && driver_.synchronize_stream(stream) == 0;
    driver_.destroy_stream(stream);
    return done;
  }

  ZoneState inspect(const Zone& zone) {
    const InContext entered(driver_, static_cast<Context>(zone.context));
    std::string content(zone.bytes, '\0');
    const auto read = [&](Stream aside) {
      return driver_.copy_to_host(content.data(), zone.address(), zone.bytes, aside);
    };
    return entered && run_aside(read) ? state_of_zone(content) : ZoneState::unreadable;
  }

  Session& session_;
  const Driver& driver_;
  std::mutex capture_mutex_;
  int captures_ = 0;
};

}  // namespace gridwright
