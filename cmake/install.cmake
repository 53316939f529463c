# What is installed beside the libraries and the command, and the packages made of it all.

include(CMakePackageConfigHelpers)

install(DIRECTORY include/ TYPE INCLUDE FILES_MATCHING PATTERN *.h)
install(DIRECTORY docs/ TYPE DOC OPTIONAL PATTERN *.1 EXCLUDE)
rookery_glob(pages README.md CHANGELOG.md CONTRIBUTING.md LICENSE*)
install(FILES ${pages} TYPE DOC)
rookery_glob(manual_pages docs/*.1 tools/rookery/*.1)
install(FILES ${manual_pages} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

install(DIRECTORY tools/gdb/ DESTINATION ${CMAKE_INSTALL_DATADIR}/rookery/gdb FILES_MATCHING PATTERN *.py)

# GDB loads the commands by itself with a shared library that has a script in its own folder. It
# looks under /usr alone.
cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_DATADIR BASE_DIRECTORY /usr OUTPUT_VARIABLE usr_data)
cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_LIBDIR BASE_DIRECTORY /usr OUTPUT_VARIABLE usr_libraries)
set(gdb_script ${usr_data}/rookery/gdb/rookery.py)
file(CONFIGURE OUTPUT auto-load.py CONTENT "import gdb\n\ngdb.execute(\"source ${gdb_script}\")\n")
foreach(variety "" -bare -checked)
    install(CODE "if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
        file(INSTALL \"${PROJECT_BINARY_DIR}/auto-load.py\" RENAME $<TARGET_FILE_NAME:rookery${variety}>-gdb.py
            DESTINATION ${usr_data}/gdb/auto-load${usr_libraries})
    endif()")
endforeach()

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rookery)
install(EXPORT rookery NAMESPACE rookery:: FILE rookery-config.cmake DESTINATION ${config_folder})
write_basic_package_version_file(rookery-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/rookery-config-version.cmake DESTINATION ${config_folder})

# Writes NAME.pc in two forms. Under /usr it is plain. Anywhere else it finds the prefix from its
# own place, so that the tree can be moved, and gives programs a run path to the library.
function(rookery_install_pkg_config name)
    get_target_property(description ${name} ROOKERY_DESCRIPTION)
    get_target_property(requires ${name} INTERFACE_LINK_LIBRARIES)
    get_target_property(private ${name} LINK_LIBRARIES)
    list(FILTER requires INCLUDE REGEX "^rookery")
    list(FILTER private EXCLUDE REGEX "rookery")
    list(TRANSFORM private REPLACE "^([a-z].*)" "-l\\1")
    list(JOIN requires " " requires)
    list(JOIN private " " private)
    list(JOIN ROOKERY_USAGE_CFLAGS " " cflags)
    list(JOIN ROOKERY_USAGE_LDFLAGS " " ldflags)

    set(folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
    set(libdir "\${prefix}")
    set(includedir "\${prefix}")
    cmake_path(APPEND libdir ${CMAKE_INSTALL_LIBDIR})
    cmake_path(APPEND includedir ${CMAKE_INSTALL_INCLUDEDIR})
    set(datadir "\${prefix}")
    cmake_path(APPEND datadir ${CMAKE_INSTALL_DATADIR})
    set(prefix /usr)
    configure_file(cmake/rookery.pc.in pkgconfig/system/${name}.pc @ONLY)
    file(RELATIVE_PATH prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
    string(REGEX REPLACE "(.*[^/])/?" "\${pcfiledir}/\\1" prefix ${prefix})
    string(APPEND ldflags " -Wl,-rpath,\${libdir}")
    configure_file(cmake/rookery.pc.in pkgconfig/movable/${name}.pc @ONLY)

    install(FILES "${PROJECT_BINARY_DIR}/pkgconfig/\${pkg_config_form}/${name}.pc" DESTINATION ${folder})
endfunction()

install(CODE [[
    set(pkg_config_form movable)
    if(CMAKE_INSTALL_PREFIX STREQUAL "/usr")
        set(pkg_config_form system)
    endif()
]])
get_property(libraries GLOBAL PROPERTY ROOKERY_LIBRARIES)
foreach(library IN LISTS libraries)
    rookery_install_pkg_config(${library})
endforeach()

if(NOT PROJECT_IS_TOP_LEVEL)
    return() # CPack's settings are global, and so the parent project's
endif()

set(CPACK_GENERATOR TGZ)
find_program(ROOKERY_SHLIBDEPS dpkg-shlibdeps)
if(ROOKERY_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME rookery-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The Rookery developers")
set(CPACK_PACKAGE_DESCRIPTION "Lightweight isolated processes with private heaps, on every core.
This package has the libraries, their headers, the commands rookery and
rookery-nif, and commands for GDB.")
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/package.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libc6-dev, pkg-config")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gdb, libssl-dev, zlib1g-dev") # the last two to link statically

# CPack can write this list itself, but then warns of each module, which has no soname.
list(TRANSFORM libraries REPLACE ".+" "lib\\0 ${PROJECT_VERSION_MAJOR} rookery (>= ${PROJECT_VERSION})\n")
file(WRITE ${PROJECT_BINARY_DIR}/debian/shlibs ${libraries})
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/debian/shlibs)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
