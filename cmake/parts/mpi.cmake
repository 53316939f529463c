# The module that runs a program under mpirun or srun. It serves the MPI whose mpicc is first on the
# path, as clusters expect, or the one that MPI_C_COMPILER names.
option(ROOKERY_WITH_MPI "Use MPI, if it is installed" ON)
if(NOT ROOKERY_WITH_MPI)
    message(STATUS "Rookery: running under MPI: off, as ROOKERY_WITH_MPI asks")
    return()
endif()
if(NOT CMAKE_CROSSCOMPILING OR MPI_C_COMPILER)
    set(CMAKE_MESSAGE_LOG_LEVEL NOTICE) # its last resort, pkg-config, ignores QUIET
    find_package(MPI QUIET COMPONENTS C)
    unset(CMAKE_MESSAGE_LOG_LEVEL)
endif()
if(NOT MPI_C_FOUND)
    message(STATUS "Rookery: running under MPI: off, since it needs the mpicc of Open MPI or MPICH")
    return()
endif()

rookery_add_module(mpi SOURCES src/pe/transport/mpi/module/mpi.c)
target_link_libraries(rookery-mpi PRIVATE MPI::MPI_C)
# A cluster's MPI is seldom in the system's folders.
set_target_properties(rookery-mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
rookery_programs(bench/mpi tests/pe/programs/ MAY_USE mpi)
