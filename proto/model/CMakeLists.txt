arrayd_library(model
  SOURCES address.cc dtype.cc error.cc infer_elementwise.cc infer_indexing.cc
          infer_range.cc infer_reduce.cc layout.cc naming.cc operation.cc
          overlap.cc scalar.cc size.cc views.cc
  DEPS absl::inlined_vector absl::int128 absl::status absl::statusor absl::strings fmt::fmt)
