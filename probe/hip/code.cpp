#include "hip/code.h"

#include <algorithm>

namespace gridwright::hip {
namespace {

constexpr std::string_view kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";

struct BundleEntry {
  uint64_t offset, bytes, name_bytes;  // the name follows
};

struct CompressedBundle {
  static constexpr std::string_view kMagic = "CCOB";
  uint32_t magic;
  uint16_t version, method;
  uint64_t bytes;  // 32 bits of it in version 2, and none in version 1
};

size_t bundle_size(const char* bundle) {
  const char* next = bundle + kBundleMagic.size() + sizeof(uint64_t);
  uint64_t size = 0;
  for (auto left = header_of<uint64_t>(bundle + kBundleMagic.size()); left > 0; --left) {
    const auto entry = header_of<BundleEntry>(next);
    size = std::max(size, entry.offset + entry.bytes);
    next += sizeof entry + entry.name_bytes;
  }
  return size;
}

// The runtime is handed no length. 0 where the image does not tell it either.
size_t image_size(const char* image) {
  if (has_magic(image, "\177ELF")) return elf_image_size(image);
  if (has_magic(image, kBundleMagic)) return bundle_size(image);
  if (!has_magic(image, CompressedBundle::kMagic)) return 0;
  const auto header = header_of<CompressedBundle>(image);
  if (header.version == 2) return static_cast<uint32_t>(header.bytes);
  return header.version == 3 ? header.bytes : 0;
}

Function as_function(const void* handle) {
  return static_cast<Function>(const_cast<void*>(handle));
}

}  // namespace

Holder::Shared holder_of_image(const void* image) {
  if (auto file = Holder::of_address(image)) return file;
  const auto* bytes = static_cast<const char*>(image);
  const size_t size = image_size(bytes);
  return size ? Holder::of_image({bytes, size}) : nullptr;
}

Origins& Origins::all() {
  static auto& origins = *new Origins;
  return origins;
}

void Origins::loaded(Module module, Holder::Shared holder) {
  const std::lock_guard lock(mutex_);
  owners_[module].holder = std::move(holder);
}

void Origins::add(const void* handle, const void* owner, const char* registered_name) {
  const std::lock_guard lock(mutex_);
  Owner& known = owners_[owner];
  // Where two files register one kernel, the runtime too keeps the first.
  if (origins_.emplace(handle, Origin{registered_name, known.holder}).second) {
    known.handles.push_back(handle);
  }
}

std::vector<const void*> Origins::unloaded(const void* owner) {
  const std::lock_guard lock(mutex_);
  auto entry = owners_.extract(owner);
  if (!entry) return {};
  for (const void* handle : entry.mapped().handles) origins_.erase(handle);
  return std::move(entry.mapped().handles);
}

std::optional<Origins::Origin> Origins::find(const void* handle) {
  const std::lock_guard lock(mutex_);
  const auto found = origins_.find(handle);
  if (found == origins_.end()) return std::nullopt;
  return found->second;
}

Code::Code(Session& session, const Runtime& runtime) : session_(session), runtime_(runtime) {
  runtime.device_count(&device_count_);
}

const Kernel& Code::kernel(const void* handle, bool is_function, Stream stream) {
  const int device = device_count_ == 1 ? 0 : runtime_.device_of(stream);
  if (const Kernel* known = session_.kernels.find(handle, device)) return *known;

  const auto origin = Origins::all().find(handle);
  const char* registered = origin ? origin->registered_name : nullptr;
  if (origin) is_function = !registered;

  auto kernel = std::make_unique<Kernel>();
  kernel->handle = handle;
  kernel->device = device;
  kernel->symbol = registered    ? registered
                   : is_function ? Runtime::kernel_name(as_function(handle))
                                 : Runtime::kernel_name(handle);
  kernel->of_interest = !kernel->symbol.empty() && session_.of_interest(kernel->symbol);
  if (kernel->of_interest) kernel->max_threads = max_threads(handle, is_function, device);
  if (kernel->of_interest && session_.needs_holders()) {
    if (origin) kernel->holder = registered ? Holder::of_address(registered) : origin->holder;
    if (!kernel->holder) kernel->holder = Holder::of_caller();
  }
  return session_.add_kernel(std::move(kernel), described(device));
}

uint32_t Code::max_threads(const void* handle, bool is_function, int device) const {
  const Runtime::InContext entered(runtime_, Runtime::context_of(device));
  FunctionAttributes attributes{};
  if (is_function) {
    runtime_.function_attribute(&attributes.max_threads, kMaxThreads, as_function(handle));
  } else {
    runtime_.attributes(&attributes, handle);
  }
  return attributes.max_threads;
}

const Device& Code::described(int device) {
  const std::lock_guard lock(mutex_);
  if (!devices_.count(device)) devices_.emplace(device, runtime_.describe_device(device));
  return devices_.at(device);
}

}  // namespace gridwright::hip
