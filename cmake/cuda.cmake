# The GPU back end, as object libraries that a program links directly. The static libraries hold stubs of their entry
# points (kernels/no_cuda.cpp, collectives/no_nccl.cpp), which the linker takes only for a program without them.
#
#   GRADGAUGE_GPU_BACK_END   the object libraries that this build has; empty without CUDA
#   GRADGAUGE_CUDA_SOURCES   the sources of gradgauge_cuda, which need a <cuda_launcher.hpp> on the include path
#   GRADGAUGE_NCCL_SOURCES   the sources of gradgauge_nccl, which need NCCL_INCLUDE_DIR
file(GLOB GRADGAUGE_CUDA_SOURCES CONFIGURE_DEPENDS kernels/cuda/*.cpp kernels/cuda/*.cu)
file(GLOB GRADGAUGE_NCCL_SOURCES CONFIGURE_DEPENDS collectives/nccl/*.cpp)
set(GRADGAUGE_GPU_BACK_END "")

# Goes on without a part that is AUTO, and stops if it is ON.
function(gradgauge_go_without part reason)
  string(TOUPPER "${GRADGAUGE_${part}}" wanted)
  if(wanted AND NOT wanted STREQUAL "AUTO")
    message(FATAL_ERROR "GRADGAUGE_${part} is ${GRADGAUGE_${part}}, but ${reason}")
  endif()
  message(STATUS "Building without ${part}: ${reason}")
endfunction()

if(NOT GRADGAUGE_CUDA)
  gradgauge_go_without(CUDA "GRADGAUGE_CUDA is off")
  return()
endif()
find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE OR NOT TARGET CUDA::cublas)
  gradgauge_go_without(CUDA "no toolkit of version 12 or later, with nvcc and cuBLAS, was found (set CUDAToolkit_ROOT)")
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
if(NOT CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX} AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90 CACHE STRING "GPUs to compile for; later ones compile the last one's PTX")
endif()
enable_language(CUDA)

add_library(gradgauge_cuda OBJECT ${GRADGAUGE_CUDA_SOURCES})
target_include_directories(gradgauge_cuda PRIVATE kernels/cuda/launcher)
target_link_libraries(gradgauge_cuda PUBLIC gradgauge::kernels CUDA::cudart_static)
# CMake before 3.25.2 does not know that nvcc has C++20.
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set_target_properties(gradgauge_cuda PROPERTIES CUDA_STANDARD 20 CUDA_STANDARD_REQUIRED ON)
target_compile_options(gradgauge_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra,-Wshadow>"
  "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${GRADGAUGE_WERROR}>>:--Werror=all-warnings>")

# cuBLAS is opened at its first use, from wherever linking it would have found it.
add_library(gradgauge_cublas OBJECT kernels/cuda/loader/cublas_on_demand.cpp)
target_link_libraries(gradgauge_cublas PRIVATE gradgauge::core ${CMAKE_DL_LIBS})
get_filename_component(cublas_folder ${CUDA_cublas_LIBRARY} DIRECTORY)
target_link_options(gradgauge_cublas INTERFACE "LINKER:-rpath,${cublas_folder}")
foreach(target gradgauge_cuda gradgauge_cublas)
  target_include_directories(${target} SYSTEM PUBLIC $<TARGET_PROPERTY:CUDA::cublas,INTERFACE_INCLUDE_DIRECTORIES>)
endforeach()

list(APPEND GRADGAUGE_GPU_BACK_END gradgauge_cuda gradgauge_cublas)
message(STATUS "Building with CUDA ${CUDAToolkit_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}")

if(NOT GRADGAUGE_NCCL)
  gradgauge_go_without(NCCL "GRADGAUGE_NCCL is off")
  return()
endif()
set(nccl_homes ${NCCL_ROOT} ENV NCCL_ROOT ENV NCCL_HOME ENV NCCL_DIR ENV EBROOTNCCL ${CUDAToolkit_BIN_DIR}/..)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${nccl_homes} PATH_SUFFIXES include)
find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${nccl_homes} PATH_SUFFIXES lib lib64)
if(NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY)
  gradgauge_go_without(NCCL "nccl.h and libnccl were not both found (set NCCL_ROOT)")
  return()
endif()

add_library(gradgauge_nccl OBJECT ${GRADGAUGE_NCCL_SOURCES})
target_include_directories(gradgauge_nccl SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
target_link_libraries(gradgauge_nccl PUBLIC gradgauge::collectives PRIVATE MPI::MPI_CXX CUDA::cudart_static ${NCCL_LIBRARY})
list(APPEND GRADGAUGE_GPU_BACK_END gradgauge_nccl)
message(STATUS "Building with NCCL from ${NCCL_LIBRARY}")
