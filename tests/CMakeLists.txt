add_executable(embed ../docs/examples/embed.c)
target_link_libraries(embed PRIVATE tosa_jit)
add_test(NAME embed COMMAND embed ${PROJECT_SOURCE_DIR}/docs/examples/edges/graph.json)
set_tests_properties(embed PROPERTIES PASS_REGULAR_EXPRESSION "^edges: 0 75 75 0\n$")

add_executable(any_batch mlir/any_batch.c)
target_link_libraries(any_batch PRIVATE tosa_jit)
set_target_properties(any_batch PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Programs round an object that is compiled ahead of time. Building them gives the linter their headers.
function(tj_standalone source name)
    cmake_path(GET source STEM program)
    add_custom_command(OUTPUT ${name}.o ${name}.h DEPENDS tosa-jit VERBATIM COMMAND tosa-jit compile
                       ${PROJECT_SOURCE_DIR}/docs/examples/edges -o ${name}.o --header ${name}.h)
    add_executable(${program} ${source} ${name}.o ${name}.h)
    target_include_directories(${program} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(${program} PRIVATE Threads::Threads)
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
tj_standalone(../docs/examples/standalone.c edges)
tj_standalone(objects/driver.c graph)

# Each NAME_test.c is a cmocka program, which may include the library's inner headers.
pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(CMOCKA_FOUND)
    file(GLOB_RECURSE c_tests CONFIGURE_DEPENDS *_test.c)
else() # the product still builds
    add_test(NAME cmocka_is_installed COMMAND ${CMAKE_COMMAND} -E false)
endif()
foreach(source ${c_tests})
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(${name} PRIVATE tosa_jit_static PkgConfig::CMOCKA Threads::Threads m)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

# Each test_NAME.py is a pytest file, which finds the command in $TOSA_JIT.
set(TJ_PYTHON ${PROJECT_BINARY_DIR}/venv/bin/python CACHE FILEPATH
    "A Python with tests/requirements.txt installed; tools/test makes this one")
file(GLOB_RECURSE python_tests CONFIGURE_DEPENDS test_*.py)
foreach(source ${python_tests})
    cmake_path(GET source STEM name)
    add_test(NAME ${name} COMMAND ${TJ_PYTHON} -m pytest -q -rs ${source}
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT
                         "TOSA_JIT=${PROJECT_BINARY_DIR}/tosa-jit;TOSA_JIT_LLVM_BIN=${TJ_LLVM_BIN};${TJ_PYTHON_ENVIRONMENT}")
endforeach()

add_subdirectory(fuzz)
