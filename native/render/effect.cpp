#include "render/effect.h"

#include <map>

namespace pixfeed {
namespace {

std::map<std::string, const EffectKind*>& kinds() {
  static std::map<std::string, const EffectKind*> by_name;
  return by_name;
}

}  // namespace

EffectKind::EffectKind(const char* name, size_t arguments, Image (*run)(const EffectCall&))
    : arguments(arguments), run(run) {
  kinds().emplace(name, this);
}

Effect::Effect(const std::string& name, std::vector<double> table, size_t columns, std::vector<double> constants)
    : table_(std::move(table)), constants_(std::move(constants)), columns_(columns) {
  const auto found = kinds().find(name);
  require(found != kinds().end(), "no such effect");
  kind_ = found->second;
  require(columns == 1 + kind_->arguments && table_.size() % columns == 0, "wrong arguments for the effect");
}

Image Effect::run(const Input& input, size_t sample, Buffer& buffer) const {
  return kind_->run({input.whole(), &table_.at(sample * columns_) + 1, constants_, buffer});
}

}  // namespace pixfeed
