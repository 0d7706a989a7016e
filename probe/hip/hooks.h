// What the dlsym hook asks of the HIP side.
#pragma once

namespace gridwright::hip {

bool is_hooked(const char* symbol) noexcept;
void* hooked_dlsym(void* library, const char* symbol) noexcept;

}  // namespace gridwright::hip
