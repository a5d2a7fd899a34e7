# Finds LLVM, cJSON and threads. Defines tj_llvm_headers, tj_llvm_shared, and tj_llvm, which is static
# where the static libraries exist: a process starts several times faster that way.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson)

find_program(TJ_LLVM_CONFIG REQUIRED DOC "The llvm-config of the LLVM to use" NAMES llvm-config-22 llvm-config)
option(TJ_STATIC_LLVM "Link LLVM statically where its static libraries exist" ON)

function(tj_llvm_config result)
    execute_process(COMMAND ${TJ_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE text ERROR_QUIET)
    separate_arguments(words UNIX_COMMAND "${text}")
    set(${result} ${words} PARENT_SCOPE)
endfunction()

tj_llvm_config(TJ_LLVM_VERSION --version)
if(TJ_LLVM_VERSION VERSION_LESS 22)
    message(FATAL_ERROR "${TJ_LLVM_CONFIG} is LLVM ${TJ_LLVM_VERSION}; 22 or later is needed")
endif()
tj_llvm_config(TJ_LLVM_BIN --bindir)
tj_llvm_config(llvm_include --includedir)
tj_llvm_config(llvm_shared --link-shared --libfiles)
tj_llvm_config(llvm_static --link-static --libfiles orcjit passes x86codegen x86asmparser aarch64codegen
               nativecodegen)
tj_llvm_config(llvm_system --link-static --system-libs)
# We call nothing that needs these two, and few machines have their development packages.
list(FILTER llvm_system EXCLUDE REGEX "z3|xml2")

add_library(tj_llvm_headers INTERFACE)
target_include_directories(tj_llvm_headers SYSTEM INTERFACE ${llvm_include})

add_library(tj_llvm_shared INTERFACE)
target_link_libraries(tj_llvm_shared INTERFACE ${llvm_shared})

add_library(tj_llvm INTERFACE)
if(TJ_STATIC_LLVM AND llvm_static)
    target_link_libraries(tj_llvm INTERFACE ${llvm_static} ${llvm_system} ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
    target_link_options(tj_llvm INTERFACE LINKER:--gc-sections LINKER:--as-needed)
else()
    target_link_libraries(tj_llvm INTERFACE tj_llvm_shared)
endif()
