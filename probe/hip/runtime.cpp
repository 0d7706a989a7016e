#include "hip/runtime.h"

#include <dlfcn.h>
#include <link.h>

#include <climits>
#include <cstring>

namespace gridwright::hip {
namespace {

// By the start of its name: the version varies, and Python's wheels add a hash.
void* runtime_library() {
  static std::atomic<void*> library{nullptr};
  if (library) return library;
  const auto visit = [](dl_phdr_info* object, size_t, void* found) {
    const std::string_view path = object->dlpi_name;
    if (path.substr(path.rfind('/') + 1).rfind("libamdhip64", 0) != 0) return 0;
    path.copy(static_cast<char*>(found), PATH_MAX - 1);
    return 1;
  };
  char path[PATH_MAX] = {};
  if (dl_iterate_phdr(visit, path)) library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  return library;
}

// No attribute gives it, and its place among the properties has moved. So it is looked for.
std::string architecture_among(std::string_view properties) {
  const size_t start = properties.find("gfx", kNameBytes);
  if (start == properties.npos) return "";
  const size_t end = properties.find_first_of(std::string_view(":\0", 2), start);
  return std::string(properties.substr(start, end - start));  // without flags, as in :xnack-
}

template <class... Arguments>
std::string text_from(const char* symbol, Arguments... arguments) {
  const auto ask = reinterpret_cast<const char* (*)(Arguments...)>(runtime_function(symbol));
  const char* text = ask ? ask(arguments...) : nullptr;
  return text ? text : "";
}

}  // namespace

void* runtime_function(const char* symbol) {
  void* found = real_dlsym(RTLD_NEXT, symbol);
  // That misses a runtime that came in under an RTLD_LOCAL load.
  if (!found && runtime_library()) found = real_dlsym(runtime_library(), symbol);
  return found;
}

Runtime::InContext::InContext(const Runtime& runtime, Context context) : runtime_(runtime) {
  const auto device = static_cast<int>(reinterpret_cast<intptr_t>(context) - 1);
  runtime.current_device(&before_);
  switched_ = device != before_ && runtime.set_device(device) == kSuccess;
  entered_ = switched_ || device == before_;
}

Runtime::InContext::~InContext() {
  if (switched_) runtime_.set_device(before_);
}

int Runtime::device_of(Stream stream) const {
  int device = reinterpret_cast<uintptr_t>(stream) > kPerThreadStream ? stream_device(stream) : -1;
  if (device < 0 && current_device(&device) != kSuccess) return 0;
  return device;
}

Device Runtime::describe_device(int ordinal) const {
  const auto attribute = [&](int which) {
    int value = 0;
    device_attribute(&value, which, ordinal);
    return static_cast<uint32_t>(value);
  };
  std::string all(kPropertiesBytes, '\0');
  if (properties(all.data(), ordinal) != kSuccess) properties_before_6(all.data(), ordinal);
  char uuid[17] = {};  // 16 hexadecimal digits
  device_uuid(uuid, ordinal);
  return {ordinal,
          "amd",
          all.c_str(),
          architecture_among(all),
          *uuid ? std::string("GPU-") + uuid : "",
          attribute(kMultiprocessors),
          attribute(kWarpSize),
          attribute(kThreadsPerMultiprocessor),
          0};
}

bool Runtime::is_capturing(Stream stream) const {
  // The null stream cannot be captured, and asking about it is an error while another is.
  if (reinterpret_cast<uintptr_t>(stream) < kPerThreadStream) return false;
  int status = 0;
  return capture_status(stream, &status) == kSuccess && status != 0;
}

std::string Runtime::error_name(Result status) { return text_from("hipGetErrorName", status); }

std::string Runtime::kernel_name(HostFunction function) {
  return text_from("hipKernelNameRefByPtr", function, Stream{});
}

std::string Runtime::kernel_name(Function function) {
  return text_from("hipKernelNameRef", function);
}

}  // namespace gridwright::hip
