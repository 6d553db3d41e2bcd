#pragma once

#include <gtest/gtest.h>

#include <string>

#include "proto/model/dtype.h"

namespace arrayd::reference {

// Names the instances of a test that takes a dtype.
inline std::string NameOfDType(const testing::TestParamInfo<model::DType>& info) {
  return std::string(model::Name(info.param));
}

}  // namespace arrayd::reference

// For checks that return what is wrong as text, which then prints on lines of its own.
#define EXPECT_NO_FAULTS(check) \
  for (std::string faults = (check); !faults.empty(); faults.clear()) ADD_FAILURE() << faults
