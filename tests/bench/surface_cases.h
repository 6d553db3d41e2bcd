#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "arrayd/arrayd.h"

namespace arrayd::bench {

// The calls of surface_cases.py, on the inputs that it makes.
class SurfaceCases {
 public:
  // `folder` has a .npy file for each input.
  SurfaceCases(Session session, const std::filesystem::path& folder);
  SurfaceCases(const SurfaceCases&) = delete;
  SurfaceCases& operator=(const SurfaceCases&) = delete;

  // The call that Python writes as `text`, if C++ has one. It adds its results to `kept_`.
  std::function<void()> Find(const std::string& text);
  // The results of one call, or else the arrays that it may have written to.
  std::vector<Array> Answer(const std::function<void()>& call);
  // Computes the results, and then drops them.
  void Wait();

 private:
  void Keep(Array result) { kept_.push_back(std::move(result)); }
  void Keep(const std::vector<Array>& results) {
    kept_.insert(kept_.end(), results.begin(), results.end());
  }
  void Keep(const Scalar& number) { number_ = number; }

  void AddCases();

  Session session_;
  std::map<std::string, Array> inputs_;
  std::map<std::string, std::function<void()>> cases_;
  std::vector<double> host_;
  std::int64_t side_ = 0;
  std::int64_t count_ = 0;
  random::Generator rng_;
  std::vector<Array> kept_;
  std::optional<Scalar> number_;
};

}  // namespace arrayd::bench
