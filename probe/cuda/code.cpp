#include "cuda/code.h"

#include <cstring>

namespace gridwright::cuda {
namespace {

struct FatbinWrapper {
  static constexpr std::string_view kMagic = "\xb1\x43\x62\x46";
  uint32_t magic, version;
  const void* fatbin;
};

struct FatbinHeader {
  static constexpr std::string_view kMagic = "\x50\xed\x55\xba";
  uint32_t magic;
  uint16_t version, header_bytes;
  uint64_t body_bytes;
};

// The driver is handed no length: an image is a fat binary, an ELF file or PTX text.
size_t image_size(const void* image) {
  if (has_magic(image, "\177ELF")) return elf_image_size(image);
  if (!has_magic(image, FatbinHeader::kMagic)) return std::strlen(static_cast<const char*>(image));
  const auto header = header_of<FatbinHeader>(image);
  return header.header_bytes + header.body_bytes;
}

Holder::Shared holder_of_image(const void* image) {
  if (has_magic(image, FatbinWrapper::kMagic)) image = header_of<FatbinWrapper>(image).fatbin;
  if (auto file = Holder::of_address(image)) return file;
  return Holder::of_image({static_cast<const char*>(image), image_size(image)});
}

}  // namespace

Code::Code(Session& session, const Driver& driver)
    : session_(session), driver_(driver), needs_holders_(session.needs_holders()) {
  driver.device_count(&device_count_);
}

void Code::loaded_image(Module module, const void* image) {
  loaded(module, needs_holders_ ? holder_of_image(image) : nullptr);
}

void Code::loaded_file(Module module, const char* path) {
  const Holder::Shared holder = Holder::of_file(path);
  if (needs_holders_) holder->identity();  // now, as the file may be a temporary one
  loaded(module, holder);
}

void Code::loaded(Module module, Holder::Shared holder) {
  unloaded(module);  // one of the same address may have gone with its context
  const std::lock_guard lock(mutex_);
  origins_[module] = {module, std::move(holder), "", false};
  handles_.emplace(module, module);
}

void Code::derived(const void* handle, const void* parent, const char* symbol,
                   bool is_library_kernel) {
  const std::lock_guard lock(mutex_);
  const auto found = origins_.find(parent);
  Origin origin = found == origins_.end() ? Origin{parent, nullptr, "", false} : found->second;
  if (symbol) origin.symbol = symbol;
  origin.is_library_kernel = is_library_kernel;

  Origin& known = origins_[handle];
  // Some programs look a kernel up before every launch.
  if (known.module == origin.module && known.symbol == origin.symbol) return;
  known = origin;
  handles_.emplace(origin.module, handle);
  session_.kernels.forget(handle);
}

void Code::unloaded(Module module) {
  const std::lock_guard lock(mutex_);
  // Handles of unknown origin may have been this module's too.
  for (const void* owner : {static_cast<const void*>(module), static_cast<const void*>(nullptr)}) {
    for (auto [entry, end] = handles_.equal_range(owner); entry != end; ++entry) {
      const auto origin = origins_.find(entry->second);
      if (origin != origins_.end() && origin->second.module == owner) origins_.erase(origin);
      session_.kernels.forget(entry->second);
    }
    handles_.erase(owner);
  }
}

// Handles that were looked up are renewed by their next look-up; only the others go stale.
void Code::context_destroyed() { unloaded(nullptr); }

const Kernel& Code::kernel(Function function, Stream stream) {
  if (device_count_ == 1) return kernel_on(function, 0);
  Context context = nullptr;
  driver_.stream_context(stream, &context);
  return kernel_on(function, driver_.device_of(context));
}

const Kernel& Code::kernel(const KernelNodeParams& node) {
  const Function function = node.launch.function ? node.launch.function : node.kernel;
  return kernel_on(function, device_count_ == 1 ? 0 : driver_.device_of(node.context));
}

const Kernel& Code::kernel_on(Function function, int device) {
  if (const Kernel* known = session_.kernels.find(function, device)) return *known;

  const Origin origin = origin_of(function);
  auto kernel = std::make_unique<Kernel>();
  kernel->handle = function;
  kernel->device = device;
  kernel->symbol = origin.symbol;
  kernel->of_interest = !origin.symbol.empty() && session_.of_interest(origin.symbol);
  if (kernel->of_interest) {
    const auto ask = [&](int which) { return attribute(function, origin, device, which); };
    kernel->max_threads = ask(kMaxThreads);
    if (ask(kRequiredClusterWidth) || ask(kClusterMustBeSet)) kernel->pin = Pin::cluster;
    kernel->holder = origin.holder;
    if (needs_holders_ && !kernel->holder) kernel->holder = only_holder_of(origin.symbol);
    if (needs_holders_ && !kernel->holder) kernel->holder = Holder::of_caller();
  }

  std::unique_lock lock(mutex_);
  auto found = devices_.find(device);
  if (found == devices_.end())
    found = devices_.emplace(device, driver_.describe_device(device)).first;
  lock.unlock();
  return session_.add_kernel(std::move(kernel), found->second);
}

Code::Origin Code::origin_of(Function function) {
  Origin origin;
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = origins_.find(function); found != origins_.end()) origin = found->second;
    if (!origin.symbol.empty()) return origin;
    handles_.emplace(nullptr, function);
  }
  const char* symbol = nullptr;
  if (driver_.function_name(&symbol, function) != kSuccess) {
    origin.is_library_kernel = driver_.kernel_name(&symbol, function) == kSuccess;
  }
  if (symbol) origin.symbol = symbol;
  return origin;
}

// A graph's node names its kernel by a handle that the program never looked up.
Holder::Shared Code::only_holder_of(const std::string& symbol) {
  const std::lock_guard lock(mutex_);
  Holder::Shared only;
  for (const auto& [handle, origin] : origins_) {
    if (!origin.holder || origin.symbol != symbol) continue;
    if (only && only != origin.holder) return nullptr;
    only = origin.holder;
  }
  return only;
}

int Code::attribute(Function function, const Origin& origin, int device, int which) const {
  int value = 0;
  if (origin.is_library_kernel || driver_.function_attribute(&value, which, function) != kSuccess) {
    driver_.kernel_attribute(&value, which, function, device);
  }
  return value;
}

}  // namespace gridwright::cuda
