# The command sees the public header and nothing else of the library.
file(GLOB sources CONFIGURE_DEPENDS command/*.c)
add_executable(tosa-jit ${sources})
target_link_libraries(tosa-jit PRIVATE tosa_jit_static PkgConfig::CJSON Threads::Threads m)
