#pragma once

#include <prometheus/metric_family.h>

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace arrayd::metrics {

// The samples of one scrape. Those with the same name and labels are added up.
class Sheet {
 public:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  void Gauge(std::string_view name, std::string_view help, const Labels& labels, double value) {
    At(name, help, prometheus::MetricType::Gauge, labels).gauge.value += value;
  }

  void Counter(std::string_view name, std::string_view help, const Labels& labels, double value) {
    At(name, help, prometheus::MetricType::Counter, labels).counter.value += value;
  }

  // For the caller to fill.
  prometheus::ClientMetric::Histogram& Histogram(std::string_view name, std::string_view help,
                                                 const Labels& labels) {
    return At(name, help, prometheus::MetricType::Histogram, labels).histogram;
  }

  std::vector<prometheus::MetricFamily> Finish() && {
    std::vector<prometheus::MetricFamily> all;
    all.reserve(families_.size());
    for (auto& [name, family] : families_) {
      all.push_back({std::string(name), std::string(family.help), family.type, {}});
      for (auto& [labels, sample] : family.samples) {
        sample.label = labels;
        all.back().metric.push_back(std::move(sample));
      }
    }
    return all;
  }

 private:
  // Names and help are literals.
  struct Family {
    std::string_view help;
    prometheus::MetricType type = prometheus::MetricType::Untyped;
    std::map<Labels, prometheus::ClientMetric> samples;
  };

  prometheus::ClientMetric& At(std::string_view name, std::string_view help,
                               prometheus::MetricType type, const Labels& labels) {
    return families_.try_emplace(name, Family{help, type, {}}).first->second.samples[labels];
  }

  std::map<std::string_view, Family> families_;
};

}  // namespace arrayd::metrics
