gradgauge_library(store PUBLIC gradgauge::core PRIVATE HDF5::HDF5)
# GCC objects to its private types once it is included by another file.
set_source_files_properties(hdf5.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
