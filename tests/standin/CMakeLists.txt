cmake_minimum_required(VERSION 3.18)
project(standin LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(PROBE ${CMAKE_CURRENT_SOURCE_DIR}/../../probe)
add_subdirectory(${PROBE} probe)
include_directories(${PROBE})
if(GRIDWRIGHT_SANITIZE)
  add_compile_options(-fsanitize=${GRIDWRIGHT_SANITIZE} -g)
  add_link_options(-fsanitize=${GRIDWRIGHT_SANITIZE})
endif()

add_library(cuda SHARED driver.cpp graphs.cpp)
set_target_properties(cuda PROPERTIES SOVERSION 1 UNITY_BUILD ON)
target_link_libraries(cuda PRIVATE ${CMAKE_DL_LIBS} -Wl,-Bsymbolic)

# Apart from the driver, so that a test can leave it out.
add_library(cupti SHARED cupti.cpp)
set_target_properties(cupti PROPERTIES SOVERSION 13 LIBRARY_OUTPUT_DIRECTORY toolkit/lib64)
target_link_libraries(cupti PRIVATE cuda)

add_executable(frames frames.cpp)
target_compile_options(frames PRIVATE -O2)
target_link_libraries(frames PRIVATE cuda)

add_executable(paths paths.cpp)
target_link_libraries(paths PRIVATE cuda ${CMAKE_DL_LIBS} pthread)

add_executable(fuzz_schedule ../probe/fuzz_schedule.cpp ${PROBE}/schedule.cpp)
set_target_properties(fuzz_schedule PROPERTIES UNITY_BUILD ON)
