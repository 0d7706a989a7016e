#include "cuda/memory.h"

namespace gridwright::cuda {
namespace {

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
bool run_aside(const Driver& driver, Operation operation) {
  const RelaxedCapture relaxed(driver);
  Stream stream;
  if (driver.create_stream(&stream, kNonBlockingStream) != kSuccess) return false;
  const bool done = operation(stream) == kSuccess && driver.synchronize_stream(stream) == kSuccess;
  driver.destroy_stream(stream);
  return done;
}

}  // namespace

Result Guard::unguarded(Result status) {
  if (session_.schedule.guard && status == kSuccess) session_.zones.add_unguarded();
  return status;
}

void Guard::mark(Pointer allocation, size_t offset, size_t bytes) {
  Context context = nullptr;
  driver_.current_context(&context);
  const Zone zone{allocation, offset, bytes, context};
  const auto fill = [&](Stream aside) {
    return driver_.fill(zone.address(), kZoneMark, bytes, aside);
  };
  if (run_aside(driver_, fill)) {
    session_.zones.add(zone);
  } else {
    session_.zones.add_unguarded();
  }
}

ZoneState Guard::inspect(const Zone& zone) {
  const InContext entered(driver_, static_cast<Context>(zone.context));
  std::string content(zone.bytes, '\0');
  const auto read = [&](Stream aside) {
    return driver_.copy_to_host(content.data(), zone.address(), zone.bytes, aside);
  };
  return entered && run_aside(driver_, read) ? state_of_zone(content) : ZoneState::unreadable;
}

void Guard::wait_for(Stream stream) {
  const RelaxedCapture relaxed(driver_);
  driver_.synchronize_stream(stream);
}

void Guard::wait_for_context(Context context) {
  const std::lock_guard lock(capture_mutex_);
  const InContext entered(driver_, context);
  if (entered && captures_ == 0) driver_.synchronize_context();
}

void Guard::check_before_free(Pointer allocation) {
  const auto zone = session_.zones.find(allocation);
  if (!zone) return;
  wait_for_context(static_cast<Context>(zone->context));
  session_.zones.settle(*zone, inspect(*zone));
}

void Guard::check_before_free(Pointer allocation, Stream stream) {
  const auto zone = session_.zones.find(allocation);
  if (!zone) return;
  if (driver_.is_capturing(stream)) return session_.zones.settle(*zone, ZoneState::unreadable);
  wait_for(stream);
  session_.zones.settle(*zone, inspect(*zone));
}

Guard::Findings Guard::inspect(Context context) {
  Findings findings;
  for (const Zone& zone : session_.zones.list(context)) findings.emplace_back(zone, inspect(zone));
  return findings;
}

void Guard::settle(const Findings& findings) {
  for (const auto& [zone, state] : findings) session_.zones.settle(zone, state);
}

void Guard::capture_begins() {
  const std::lock_guard lock(capture_mutex_);
  ++captures_;
}

void Guard::capture_ends() {
  const std::lock_guard lock(capture_mutex_);
  if (captures_ > 0) --captures_;
}

}  // namespace gridwright::cuda
