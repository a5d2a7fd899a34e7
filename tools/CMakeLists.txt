# The command sees the public header and nothing else of the library.
file(GLOB sources CONFIGURE_DEPENDS command/*.c)
add_executable(tosa-jit ${sources})
target_link_libraries(tosa-jit PRIVATE tosa_jit_static PkgConfig::CJSON Threads::Threads m)
# Relocating LLVM's 150,000 pointers would take two fifths of the time that the process needs to start.
target_link_options(tosa-jit PRIVATE -no-pie)
