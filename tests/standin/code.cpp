// The stand-in driver's modules, libraries, functions and variables.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <string>

#include "passes/small_copies/kernel.h"
#include "state.h"

namespace gridwright {

struct OpaqueModule {
  const standin::Image* image = nullptr;
  Context context = nullptr;  // null for a library, which suits every context
  bool from_text = false;     // then its functions run only in that context
  std::array<OpaqueFunction, 16> functions, kernels;
  std::array<char*, 4> variables{};
};

}  // namespace gridwright

namespace standin {
namespace {

std::array<OpaqueModule, 64> modules;  // the first free one is taken, so handles do get reused
auto& compilable = *new std::map<std::string, const Image*>;

double run_copy_kernel(const void* argument, const Shape&) {
  const auto [to, from, bytes] = *static_cast<const CopyKernelArguments*>(argument);
  std::memcpy((void*)to, (void*)from, bytes);
  return 1;
}

const KernelCode kCopyCode{kCopyKernel, run_copy_kernel, 1024, 0, 0, {{{0, 8}, {8, 8}, {16, 8}}}};
const Image kCopyImage{"copy", &kCopyCode, 1};

// Never at an address that they had before.
void place_variables(OpaqueModule& module) {
  for (size_t index = 0; index < module.variables.size(); ++index) {
    module.variables[index] = new char[module.image->variables[index].bytes]();
  }
}

Result load(Module* loaded, const void* image, Context context, bool from_text) {
  const std::lock_guard lock(driver_mutex());
  const auto slot = std::find_if(modules.begin(), modules.end(), [](auto& m) { return !m.image; });
  *slot = {static_cast<const Image*>(image), context, from_text};
  for (size_t index = 0; index < slot->image->count; ++index) {
    slot->functions[index] = {&slot->image->kernels[index], false, slot};
    slot->kernels[index] = {&slot->image->kernels[index], true, slot};
  }
  place_variables(*slot);
  return give(loaded, slot);
}

Result look_up(Function* found, std::array<OpaqueFunction, 16>& among, const char* symbol) {
  for (OpaqueFunction& function : among) {
    if (function.code && !std::strcmp(function.code->symbol, symbol)) return give(found, &function);
  }
  return kNotFound;
}

Result attribute_of(int* value, int which, Function function, bool is_library_kernel) {
  if (function->is_library_kernel != is_library_kernel) return kInvalidValue;
  const std::lock_guard lock(driver_mutex());
  const KernelCode& code = *function->code;
  const Settings& settings = bound(function)->settings;
  const std::map<int, int> values{{kMaxThreads, code.max_threads},
                                  {kLocalBytes, code.local_bytes},
                                  {kRequiredClusterWidth, code.cluster ?: settings.cluster},
                                  {kMaxDynamicShared, settings.max_dynamic_shared},
                                  {kSharedCarveOut, settings.carve_out}};
  return give(value, values.count(which) ? values.at(which) : 0);
}

Result parameter_of(Function function, bool is_library_kernel, size_t index, size_t* offset,
                    size_t* bytes) {
  if (driver_version() < 12040) return kNotSupported;
  if (function->is_library_kernel != is_library_kernel) return kInvalidHandle;
  const auto& parameters = function->code->parameters;
  if (index >= parameters.size() || !parameters[index].bytes) return kInvalidValue;
  *offset = parameters[index].offset;
  return give(bytes, parameters[index].bytes);
}

}  // namespace

Function bound(Function function) {
  if (!function->is_library_kernel) return function;
  return &function->module->functions[function - function->module->kernels.data()];
}

bool runs_in(Function function, Context context) {
  const Module module = function->module;
  return function->code && (!module || !module->from_text || module->context == context);
}

void unload_code(Context context) {
  for (OpaqueModule& module : modules) {
    if (module.image && !module.context) place_variables(module);
    if (module.context == context) module = {};
  }
}

extern "C" {

void standin_can_compile(const Image* image) { compilable[image->text] = image; }

Result cuModuleLoadData(Module* module, const void* image) {
  return load(module, image, current_context(), false);
}

// It takes only the probe's copy kernel, and the text of an image that `standin_can_compile` was
// given or that a library has.
Result cuModuleLoadDataEx(Module* module, const void* text, unsigned count, int* options,
                          void** values) {
  if (std::strstr(static_cast<const char*>(text), kCopyKernel)) {
    return load(module, &kCopyImage, current_context(), true);
  }
  const auto image = compilable.find(static_cast<const char*>(text));
  if (getenv("STANDIN_SHOW_LOADS")) std::printf("loading %s\n", static_cast<const char*>(text));
  if (image != compilable.end()) return load(module, image->second, current_context(), true);
  if (const Image* found = image_in_library(static_cast<const char*>(text))) {
    return load(module, found, current_context(), true);
  }
  if (count && *options == kErrorLog) std::strcpy(static_cast<char*>(*values), "bad\nsyntax.\n");
  return kInvalidPtx;
}

Result cuLibraryLoadData(Module* library, const void* image, void*, void*, unsigned, void*, void*,
                         unsigned) {
  return load(library, image, nullptr, false);
}

Result cuModuleUnload(Module module) {
  const std::lock_guard lock(driver_mutex());
  return give(module, OpaqueModule{});
}

Result cuModuleGetFunction(Function* found, Module module, const char* symbol) {
  return look_up(found, module->functions, symbol);
}

Result cuLibraryGetKernel(Function* found, Module library, const char* symbol) {
  return look_up(found, library->kernels, symbol);
}

Result cuModuleEnumerateFunctions(Function* found, unsigned count, Module module) {
  while (count--) found[count] = &module->functions[count];
  return kSuccess;
}

Result cuKernelGetFunction(Function* function, Function kernel) {
  return kernel->is_library_kernel ? give(function, bound(kernel)) : kInvalidHandle;
}

Result cuFuncGetModule(Module* module, Function function) {
  return function->is_library_kernel ? kInvalidHandle : give(module, function->module);
}

Result cuModuleGetGlobal_v2(Pointer* address, size_t* bytes, Module module, const char* name) {
  for (size_t index = 0; index < module->variables.size(); ++index) {
    const ModuleVariable& variable = module->image->variables[index];
    if (!variable.name || std::strcmp(variable.name, name)) continue;
    if (bytes) *bytes = variable.bytes;
    return give(address, to_pointer(module->variables[index]));
  }
  return kNotFound;
}

Result cuFuncGetName(const char** symbol, Function function) {
  return function->is_library_kernel ? kInvalidValue : give(symbol, function->code->symbol);
}

Result cuFuncGetAttribute(int* value, int which, Function function) {
  return attribute_of(value, which, function, false);
}

Result cuKernelGetAttribute(int* value, int which, Function kernel, int) {
  return attribute_of(value, which, kernel, true);
}

Result cuFuncGetParamInfo(Function function, size_t index, size_t* offset, size_t* bytes) {
  return parameter_of(function, false, index, offset, bytes);
}

Result cuKernelGetParamInfo(Function kernel, size_t index, size_t* offset, size_t* bytes) {
  return parameter_of(kernel, true, index, offset, bytes);
}

Result cuFuncSetAttribute(Function function, int which, int value) {
  const std::lock_guard lock(driver_mutex());
  Settings& settings = bound(function)->settings;
  if (which == kMaxDynamicShared) return give(&settings.max_dynamic_shared, value);
  if (which == kRequiredClusterWidth) return give(&settings.cluster, value);
  return which == kSharedCarveOut ? give(&settings.carve_out, value) : kInvalidValue;
}

Result cuKernelSetAttribute(int which, int value, Function kernel, int) {
  return cuFuncSetAttribute(kernel, which, value);
}

Result cuFuncSetCacheConfig(Function function, int config) {
  const std::lock_guard lock(driver_mutex());
  return give(&bound(function)->settings.cache_config, config);
}

Result cuKernelSetCacheConfig(Function kernel, int config, int) {
  return cuFuncSetCacheConfig(kernel, config);
}
}

}  // namespace standin
