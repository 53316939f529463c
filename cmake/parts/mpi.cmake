# The module that runs a program under mpirun or srun. It serves one MPI implementation.
set(ROOKERY_MPI "" CACHE STRING "The pkg-config name of the MPI to build for, such as ompi-c or mpich")
set(mpi_package ${ROOKERY_MPI})
if(NOT mpi_package)
    if(PKG_CONFIG_FOUND) # mpi-c is whichever one the system prefers
        pkg_search_module(ROOKERY_ANY_MPI QUIET mpi-c ompi-c mpich)
    endif()
    set(mpi_package ${ROOKERY_ANY_MPI_MODULE_NAME})
    if(NOT mpi_package)
        set(mpi_package ompi-c)
    endif()
endif()
rookery_find(libmpi "running under MPI" ${mpi_package})
rookery_add_module(mpi SOURCES src/pe/transport/module/mpi.c NEEDS libmpi)
rookery_programs(bench/mpi tests/pe/programs/ MAY_USE mpi)
if(TARGET rookery-mpi) # a cluster's MPI is seldom in the system's folders
    set_target_properties(rookery-mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
