# The large libraries come from the system or the site's modules. One message names all that are missing.
set(missing "")
macro(gradgauge_require package description)
  find_package(${package} ${ARGN})
  if(NOT ${package}_FOUND)
    list(APPEND missing "${description}")
  endif()
endmacro()

set(MPI_CXX_SKIP_MPICXX ON)
gradgauge_require(MPI "MPI 3 or later, with mpicxx on the PATH" 3 COMPONENTS CXX)
gradgauge_require(HDF5 "HDF5 1.10 or later, serial or parallel (HDF5_ROOT)" 1.10 COMPONENTS C)
gradgauge_require(BLAS "a BLAS such as OpenBLAS, BLIS or MKL (BLA_VENDOR)")
gradgauge_require(OpenMP "the compiler's OpenMP library" COMPONENTS CXX)
gradgauge_require(Threads "POSIX threads")
gradgauge_require(ZLIB "zlib (ZLIB_ROOT)")
gradgauge_require(CURL "libcurl (CURL_ROOT)")
gradgauge_require(OpenSSL "OpenSSL's libcrypto (OPENSSL_ROOT_DIR)" COMPONENTS Crypto)

# FindBLAS finds no header, so look beside the library too.
string(REGEX MATCH "^[^;]*" blas_library "${BLAS_LIBRARIES}")  # empty where the compiler links it unasked
get_filename_component(blas_folder "${blas_library}" DIRECTORY)
find_path(CBLAS_INCLUDE_DIR NAMES cblas.h mkl_cblas.h
  HINTS ${blas_folder}/../include ${blas_folder}/../../include PATH_SUFFIXES openblas blis flexiblas mkl)
if(NOT CBLAS_INCLUDE_DIR)
  list(APPEND missing "that BLAS's cblas.h (CBLAS_INCLUDE_DIR)")
endif()

function(gradgauge_stop_if_missing remedy)
  if(missing)
    list(JOIN missing "\n  " lines)
    message(FATAL_ERROR "Missing:\n  ${lines}\n${remedy}")
  endif()
endfunction()
gradgauge_stop_if_missing("Load the site's modules for these, with their headers, or set the variables in brackets.")

if(HDF5_IS_PARALLEL)
  target_link_libraries(HDF5::HDF5 INTERFACE MPI::MPI_CXX)  # its hdf5.h includes mpi.h
endif()

include(cmake/small_libraries.cmake)
