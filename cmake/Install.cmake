# What `cmake --install`, `cpack` and a Python wheel hold.
if(SKBUILD)
    install(TARGETS tosa_jit LIBRARY DESTINATION tosa_jit)
    install(TARGETS tosa-jit RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
    install(FILES lib/python/tosa_jit_pytest.py DESTINATION .)
    return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The static library is one object in which only the header's names are global, so that no other can clash
# with an application's. Its user links the shared LLVM and cJSON.
add_custom_command(OUTPUT tosa_jit.o DEPENDS tosa_jit_static VERBATIM
                   COMMAND ${CMAKE_LINKER} -r --whole-archive $<TARGET_FILE:tosa_jit_static> -o tosa_jit.o
                   COMMAND ${CMAKE_OBJCOPY} --localize-hidden tosa_jit.o)
add_library(tosa_jit_sealed STATIC ${PROJECT_BINARY_DIR}/tosa_jit.o)
target_link_libraries(tosa_jit_sealed INTERFACE ${llvm_shared} ${CJSON_LINK_LIBRARIES} Threads::Threads m)
set_target_properties(tosa_jit_sealed PROPERTIES OUTPUT_NAME tosa_jit EXPORT_NAME tosa_jit_static
                      LINKER_LANGUAGE C)
string(JOIN " " private_libraries ${llvm_shared} ${CJSON_LINK_LIBRARIES})

install(TARGETS tosa-jit)
install(TARGETS tosa_jit tosa_jit_sealed EXPORT TosaJit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/tosa_jit.h TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tosa-jit RENAME copyright)
install(FILES tools/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME tosa-jit)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/TosaJit)
install(EXPORT TosaJit NAMESPACE TosaJit:: FILE TosaJitTargets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(TosaJitConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/TosaJitConfig.cmake ${PROJECT_BINARY_DIR}/TosaJitConfigVersion.cmake
        DESTINATION ${package_folder})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
           OUTPUT_VARIABLE include_from_lib)
configure_file(cmake/tosa-jit.pc.in tosa-jit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tosa-jit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(NOT CMAKE_CROSSCOMPILING)
    add_custom_command(OUTPUT tosa-jit.1 DEPENDS tosa-jit tools/man-page VERBATIM
                       COMMAND ${PROJECT_SOURCE_DIR}/tools/man-page $<TARGET_FILE:tosa-jit> tosa-jit.1)
    add_custom_target(man_page ALL DEPENDS tosa-jit.1)
    install(FILES ${PROJECT_BINARY_DIR}/tosa-jit.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME tosa-jit)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Compiles Arm TOSA graphs for this CPU and runs them")
set(CPACK_PACKAGE_DESCRIPTION "The tosa-jit command, and its C library with header.")
set(CPACK_PACKAGE_CONTACT "The tosa-jit project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
string(REGEX MATCH "^[0-9]+" llvm_major ${TJ_LLVM_VERSION})
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libcjson-dev, llvm-${llvm_major}-dev") # for the static library
set(CPACK_STRIP_FILES ON)
include(CPack)
