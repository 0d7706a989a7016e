#include "cuda/driver.h"

#include <dlfcn.h>

#include <cstdio>

namespace gridwright::cuda {
namespace {

// As nvidia-smi spells it.
std::string spell_uuid(const std::array<unsigned char, 16>& bytes) {
  std::string text = "GPU";
  for (size_t index = 0; index < bytes.size(); ++index) {
    const bool starts_group = index == 0 || (index >= 4 && index <= 10 && index % 2 == 0);
    char digits[4];
    std::snprintf(digits, sizeof digits, "%s%02x", starts_group ? "-" : "", bytes[index]);
    text += digits;
  }
  return text;
}

}  // namespace

void* driver_library() {
  static std::atomic<void*> library{nullptr};
  // By name, since RTLD_NEXT misses a driver that came in under an RTLD_LOCAL load.
  if (!library) library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return library;
}

Device Driver::describe_device(int ordinal) const {
  const auto attribute = [&](int which) {
    int value = 0;
    device_attribute(&value, which, ordinal);
    return static_cast<uint32_t>(value);
  };
  char name[256] = {};
  device_name(name, sizeof name - 1, ordinal);
  std::array<unsigned char, 16> uuid{};
  device_uuid(uuid.data(), ordinal);
  return {ordinal,
          "nvidia",
          name,
          "sm_" + std::to_string(attribute(kCapabilityMajor) * 10 + attribute(kCapabilityMinor)),
          spell_uuid(uuid),
          attribute(kMultiprocessors),
          attribute(kWarpSize),
          attribute(kThreadsPerMultiprocessor),
          attribute(kBlocksPerMultiprocessor)};
}

int Driver::device_of(Context context) const {
  Context current = nullptr;
  current_context(&current);
  std::optional<InContext> visit;
  if (context && context != current) visit.emplace(*this, context);
  int device = 0;
  current_device(&device);
  return device;
}

bool Driver::is_capturing(Stream stream) const {
  int status = 0;
  return capture_status(stream, &status) == kSuccess && status != 0;
}

}  // namespace gridwright::cuda
