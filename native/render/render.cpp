#include "render/render.h"

#include "render/source_input.h"

namespace pixfeed {

Render::Render(std::shared_ptr<const Sources> sources, std::vector<Task> tasks,
               std::vector<std::shared_ptr<Pass>> passes, std::shared_ptr<Fused> last, std::shared_ptr<Block> output,
               bool planar, size_t first)
    : Job(tasks.size()),
      sources_(std::move(sources)),
      tasks_(std::move(tasks)),
      passes_(std::move(passes)),
      last_(std::move(last)),
      output_(std::move(output)),
      planar_(planar),
      first_(first) {
  const size_t samples = last_->samples();
  require(first <= samples && size() <= samples - first, "a pass has too few samples");
  for (const auto& pass : passes_) require(pass->samples() == samples, "a pass has the wrong number of samples");
  for (size_t i = 0; i < size(); ++i) {
    const Shape shape = last_->shape(first + i);
    const size_t offset = tasks_[i].offset;
    require((*sources_)[tasks_[i].source].ready(), "a source has no pixels");
    require(offset <= output_->size() && shape.bytes() <= output_->size() - offset && offset % size_of(shape.type) == 0,
            "a sample does not fit its block");
  }
}

void Render::run(size_t index, Worker& worker) {
  const Task& task = tasks_[index];
  const size_t sample = first_ + index;
  SourceInput file((*sources_)[task.source], int(task.orientation), worker);
  std::optional<Input> earlier;
  const Input* input = &file;
  const uint8_t* previous = nullptr;
  for (const auto& pass : passes_) {
    if (!pass->applies(sample)) continue;
    if (const auto kept = earlier ? std::nullopt : pass->plain_crop(file.shape(), sample)) {
      file.narrow(*kept);
      continue;
    }
    const Image result = pass->run(*input, sample, worker.stages[worker.stages[0].holds(previous)]);
    previous = result.data;
    input = &earlier.emplace(result);
  }
  last_->render(*input, sample, output_->data() + task.offset, planar_);
  worker.spent(kTransforming);
}

}  // namespace pixfeed
