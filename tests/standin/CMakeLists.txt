cmake_minimum_required(VERSION 3.18)
project(standin LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(PROBE ${CMAKE_CURRENT_SOURCE_DIR}/../../probe)
add_subdirectory(${PROBE} probe)
include_directories(. ${PROBE})
if(GRIDWRIGHT_SANITIZE)
  add_compile_options(-fsanitize=${GRIDWRIGHT_SANITIZE} -g)
  add_link_options(-fsanitize=${GRIDWRIGHT_SANITIZE})
endif()

add_library(simulated_gpu OBJECT code.cpp driver.cpp graphs.cpp memory.cpp replay/driver.cpp)
set_target_properties(simulated_gpu PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON)

add_library(cuda SHARED)
set_target_properties(cuda PROPERTIES SOVERSION 1)
target_link_libraries(cuda PRIVATE simulated_gpu ${CMAKE_DL_LIBS} -Wl,-Bsymbolic)

# Apart from the driver, so that a test can leave it out.
add_library(cupti SHARED cupti.cpp)
set_target_properties(cupti PROPERTIES SOVERSION 13 LIBRARY_OUTPUT_DIRECTORY toolkit/lib64)
target_link_libraries(cupti PRIVATE cuda)

add_library(frames_kernels OBJECT frames.cpp)
target_compile_options(frames_kernels PRIVATE -O2)
add_executable(frames frames_cuda.cpp)
target_link_libraries(frames PRIVATE frames_kernels cuda)

add_executable(paths paths.cpp)
target_link_libraries(paths PRIVATE cuda ${CMAKE_DL_LIBS} pthread)

add_executable(tracking tracking.cpp)
target_link_libraries(tracking PRIVATE cuda)

add_executable(variants variants.cpp)
target_link_libraries(variants PRIVATE cuda pthread)

# Kernels that a process other than their program can load, as the replay worker must.
set_target_properties(frames_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(standin_frames SHARED $<TARGET_OBJECTS:frames_kernels>)
add_library(standin_helpers SHARED replay/helpers.cpp)
target_compile_options(standin_helpers PRIVATE -O2)
add_library(standin_captured SHARED replay/captured_kernels.cpp)
target_link_libraries(standin_captured PRIVATE cuda)
add_executable(captured replay/captured.cpp)
target_link_libraries(captured PRIVATE standin_captured cuda pthread)

add_library(amdhip64 SHARED hip/runtime.cpp)
set_target_properties(amdhip64 PROPERTIES SOVERSION 6 LIBRARY_OUTPUT_DIRECTORY rocm/lib)
target_link_libraries(amdhip64 PRIVATE simulated_gpu ${CMAKE_DL_LIBS} -Wl,-Bsymbolic
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hip/versions.map)

add_library(rocprofiler-sdk-tool SHARED hip/tool.cpp)
set_target_properties(rocprofiler-sdk-tool PROPERTIES LIBRARY_OUTPUT_DIRECTORY rocm/lib)
configure_file(hip/rocprofv3 rocm/bin/rocprofv3 COPYONLY)

add_executable(frames_hip hip/frames.cpp)
target_link_libraries(frames_hip PRIVATE frames_kernels amdhip64)

# Once as a program, and once as a library, to be loaded with RTLD_LOCAL.
add_library(hip_steps OBJECT hip/paths.cpp)
set_target_properties(hip_steps PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_executable(paths_hip)
target_link_libraries(paths_hip PRIVATE hip_steps amdhip64 ${CMAKE_DL_LIBS})
add_library(plugin_hip SHARED)
target_link_libraries(plugin_hip PRIVATE hip_steps amdhip64 ${CMAKE_DL_LIBS})

foreach(program core_checks fuzz_schedule)
  add_executable(${program} ../probe/${program}.cpp)
  target_link_libraries(${program} PRIVATE gridwright_core)
endforeach()

set(HOST_SOURCES host/main.cpp host/random.cpp host/results.cpp host/steps.cpp)
add_executable(host ${HOST_SOURCES})
target_link_libraries(host PRIVATE cuda ${CMAKE_DL_LIBS} pthread)
add_executable(host_hip ${HOST_SOURCES})
target_compile_definitions(host_hip PRIVATE HIP)
target_link_libraries(host_hip PRIVATE amdhip64 ${CMAKE_DL_LIBS} pthread)
set_target_properties(host host_hip PROPERTIES UNITY_BUILD ON COMPILE_OPTIONS -Og)
add_library(host_plugin SHARED host/plugin.cpp)
target_link_libraries(host_plugin PRIVATE cuda)
