// What `frames` needs of a GPU. frames_cuda.cpp and hip/frames.cpp each provide it.
#pragma once

#include "standin.h"

namespace gpu {

bool open(const standin::Image& image);
void* allocate(size_t bytes);
void launch(size_t kernel, unsigned grid, unsigned block, void** arguments);
void wait();
void copy_to_host(void* to, const void* from, size_t bytes);

}  // namespace gpu
