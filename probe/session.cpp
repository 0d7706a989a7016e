#include "session.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

namespace gridwright {

Session* Session::open() {
  const char* folder = secure_getenv("GRIDWRIGHT_FOLDER");
  if (!folder) return nullptr;
  try {
    const MappedFile file(std::string(folder) + "/schedule");
    return new Session(parse_schedule(file.bytes()), folder);
  } catch (const std::runtime_error& error) {
    auto* idle = new Session({}, folder);
    idle->recording.warn(std::string("The probe could not read its schedule (") + error.what() +
                         "), so it changed nothing. Reinstall gridwright, and unset "
                         "GRIDWRIGHT_PROBE if it names a probe of another version.");
    return idle;
  }
}

Session::Session(Schedule parsed, const std::string& folder)
    : schedule(std::move(parsed)),
      recording(folder, schedule),
      rules(schedule.rules, recording),
      zones(recording.header()) {}

bool Session::needs_holders() const {
  const auto names_holder = [](const Rule& rule) { return rule.holder.has_value(); };
  return tracing() || std::any_of(schedule.rules.begin(), schedule.rules.end(), names_holder);
}

const Kernel& Session::add_kernel(std::unique_ptr<Kernel> kernel, const Device& device) {
  record_device(device);
  kernel->multiprocessors = device.multiprocessors;
  kernel->candidates = rules.candidates(*kernel, device);
  if (tracing()) kernel->symbol_text = recording.text(kernel->symbol);
  return kernels.add(std::move(kernel));
}

void Session::record_device(const Device& device) {
  const std::lock_guard lock(mutex_);
  if (!recorded_devices_.insert(device.ordinal).second) return;
  recording.add(DeviceRow{static_cast<uint32_t>(device.ordinal), recording.text(device.vendor),
                          recording.text(device.name), recording.text(device.architecture),
                          recording.text(device.uuid), device.multiprocessors, device.warp_size,
                          device.threads_per_multiprocessor, device.blocks_per_multiprocessor});
  recording.flush();
}

void Session::record_launch(const Request& request, const Decision& decision) {
  if (!tracing()) return;
  Header& header = recording.header();
  if (header.flushed) header.flushed = 0;
  if (header.hit_limit || launches_++ >= schedule.launch_limit) {
    header.hit_limit = 1;
    return;
  }

  record_facts(request);
  const Kernel& kernel = *request.kernel;
  const LaunchRow row{kernel.symbol_text, decision.rule, decision.tick, request.shape,
                      decision.shape};
  if (!request.stream) return recording.add(row);
  const auto device = static_cast<uint32_t>(kernel.device);
  recording.add(PlacedLaunchRow{row, *request.stream, device, request.dynamic_shared});
}

void Session::record_facts(const Request& request) {
  if (!tracing()) return;
  const Kernel& kernel = *request.kernel;
  const Pin pin = request.effective_pin();
  const uint32_t bit = 1u << static_cast<uint32_t>(pin);
  if (!(kernel.recorded_pins.fetch_or(bit) & bit)) {
    recording.add(FactsRow{kernel.symbol_text, recording.text(kernel.holder->path()),
                           recording.text(kernel.holder->identity()), kernel.max_threads, pin});
  }
}

uint64_t Session::launches_recorded() const {
  return std::min(launches_.load(), schedule.launch_limit);
}

}  // namespace gridwright
