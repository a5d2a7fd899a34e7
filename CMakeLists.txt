cmake_minimum_required(VERSION 4.4)
# Nothing here is C++, but LLVM's libraries are, and they need its linker.
project(TosaJit VERSION 0.1.0 LANGUAGES C CXX)

# Clang builds the sanitized programs.
set(least_GNU 16)
set(least_Clang 22)
if(NOT CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL "${least_${CMAKE_C_COMPILER_ID}}")
    message(FATAL_ERROR "${CMAKE_C_COMPILER} is version ${CMAKE_C_COMPILER_VERSION}; "
                        "GCC ${least_GNU} or Clang ${least_Clang} is needed")
endif()

set(TJ_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Assertions guard the compiler's own reasoning, not the generated code, so releases keep them.
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wmissing-prototypes -Wvla
                    -Wno-missing-field-initializers -ffp-contract=off)
add_link_options(LINKER:--build-id) # the cache tells builds apart by it
if(TJ_SANITIZE)
    include(cmake/Sanitize.cmake)
endif()

include(cmake/Dependencies.cmake)

# One target a folder, from every C file in it. The arguments are all that it may use.
function(tj_folder name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
    add_library(tj_${name} OBJECT ${sources})
    target_include_directories(tj_${name} PRIVATE ${PROJECT_SOURCE_DIR} PUBLIC include)
    target_link_libraries(tj_${name} PRIVATE ${ARGN})
endfunction()

tj_folder(ir)
tj_folder(frontend PkgConfig::CJSON)
tj_folder(jit tj_llvm_headers)
tj_folder(lib tj_llvm_headers PkgConfig::CJSON)
target_compile_definitions(tj_lib PRIVATE TJ_VERSION="${PROJECT_VERSION}")

set(objects $<TARGET_OBJECTS:tj_ir> $<TARGET_OBJECTS:tj_frontend> $<TARGET_OBJECTS:tj_jit>
            $<TARGET_OBJECTS:tj_lib>)
# For the command and the tests. Users get the sealed copy that cmake/Install.cmake makes.
add_library(tosa_jit_static STATIC ${objects})
target_include_directories(tosa_jit_static PUBLIC include)
target_link_libraries(tosa_jit_static PRIVATE tj_llvm PkgConfig::CJSON Threads::Threads m)
set_target_properties(tosa_jit_static PROPERTIES LINKER_LANGUAGE CXX)

add_library(tosa_jit SHARED ${objects})
target_include_directories(tosa_jit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tosa_jit PRIVATE PkgConfig::CJSON Threads::Threads m)
target_link_options(tosa_jit PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
if(SKBUILD)
    # A wheel carries its own LLVM, hidden from any other that the Python process loads.
    target_link_libraries(tosa_jit PRIVATE tj_llvm)
    set_target_properties(tosa_jit PROPERTIES LINKER_LANGUAGE CXX)
else()
    target_link_libraries(tosa_jit PRIVATE tj_llvm_shared)
    set_target_properties(tosa_jit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 LINKER_LANGUAGE C)
endif()

add_subdirectory(tools)
include(cmake/Install.cmake)

include(CTest)
if(BUILD_TESTING)
    add_subdirectory(tests)
endif()
