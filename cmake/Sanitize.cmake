# Builds everything with the sanitizers in TJ_SANITIZE, under Clang. tools/sanitize and tools/fuzz use it.
if(TJ_SANITIZE MATCHES thread)
    set(runtime tsan)
else()
    set(runtime asan)
endif()
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libclang_rt.${runtime}-${CMAKE_SYSTEM_PROCESSOR}.so
                OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT EXISTS ${runtime})
    message(FATAL_ERROR "TJ_SANITIZE needs Clang and its ${runtime}")
endif()
cmake_path(GET runtime PARENT_PATH runtime_folder)

add_compile_definitions(TJ_SANITIZED)
# The check of function types reads the bytes ahead of a function, which generated code may not have.
add_compile_options(-fsanitize=${TJ_SANITIZE} -fno-sanitize=function -fno-sanitize-recover=all -g)
add_link_options(-fsanitize=${TJ_SANITIZE} -shared-libsan LINKER:-rpath,${runtime_folder})

# Python must have the runtime before it loads our library, and its own leaks are not ours. A finding aborts,
# since the usual exit code of 1 would pass for "unpredictable".
set(TJ_PYTHON_ENVIRONMENT LD_PRELOAD=${runtime} UBSAN_OPTIONS=abort_on_error=1
    ASAN_OPTIONS=abort_on_error=1:detect_leaks=0:allocator_may_return_null=1
    TOSA_JIT_LIBRARY=${PROJECT_BINARY_DIR}/libtosa_jit.so)
