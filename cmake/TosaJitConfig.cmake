# find_package(TosaJit) defines TosaJit::tosa_jit, which is shared, and TosaJit::tosa_jit_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/TosaJitTargets.cmake)
