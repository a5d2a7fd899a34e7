# What `cmake --install`, `cpack` and a Python wheel hold.
if(SKBUILD)
    install(TARGETS tosa_jit LIBRARY DESTINATION tosa_jit)
    install(TARGETS tosa-jit RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
    install(FILES lib/python/tosa_jit_pytest.py DESTINATION .)
    return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# An installed static library leaves its user to link the shared LLVM and cJSON.
foreach(library ${llvm_shared} ${CJSON_LINK_LIBRARIES})
    target_link_libraries(tosa_jit_static INTERFACE $<INSTALL_INTERFACE:${library}>)
    string(APPEND private_libraries " ${library}")
endforeach()

install(TARGETS tosa-jit)
install(TARGETS tosa_jit tosa_jit_static EXPORT TosaJit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/tosa_jit.h TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tosa-jit RENAME copyright)
install(FILES tools/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME tosa-jit)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/TosaJit)
install(EXPORT TosaJit NAMESPACE TosaJit:: FILE TosaJitTargets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(TosaJitConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/TosaJitConfig.cmake ${PROJECT_BINARY_DIR}/TosaJitConfigVersion.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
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
